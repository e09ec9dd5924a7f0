"""What TRL and verl call our settings. Their flags are not accepted, but get a message that names ours."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Equivalent:
    ours: str  # a key, or a flag with its dashes
    trl: tuple[str, ...]
    verl: tuple[str, ...]
    note: str  # where the meaning or the values differ


def _row(ours: str, trl: str, verl: str, note: str = "") -> Equivalent:
    return Equivalent(ours, tuple(trl.split()), tuple(verl.split()), note)


# What stands in front of some of verl's keys, and is left out below. Only its newer releases have the second.
_PREFIX = re.compile(r"^actor_rollout_ref\.|^reward\.(?=custom_reward_function|reward_model)")

EQUIVALENTS = (
    _row("--run_dir", "output_dir", "trainer.default_local_dir"),
    _row("--run_dir", "resume_from_checkpoint", "trainer.resume_from_path", "The same command always resumes."),
    _row("model.model_name_or_path", "model_name_or_path", "model.path"),
    _row("model.use_peft", "use_peft", ""),
    _row("model.lora_r", "lora_r", "model.lora_rank", "It counts only with model.use_peft."),
    _row("model.lora_alpha", "lora_alpha", "model.lora_alpha"),
    _row("model.lora_target_modules", "lora_target_modules", "model.target_modules"),
    _row("precision", "bf16 dtype", "", "It is auto, float32 or bfloat16."),
    _row("data.train", "dataset_name", "data.train_files"),
    _row("data.validation", "", "data.val_files"),
    _row("data.question_column", "", "data.prompt_key"),
    _row("data.verifier", "", "custom_reward_function.path", "It earns a reward only with reward.checker_weight."),
    _row("reward.outcome_function", "reward_funcs", "", "It takes one solution, and not a batch."),
    _row("reward.prm_weight", "reward_weights", "", "reward.orm_weight and reward.checker_weight are the others."),
    _row("orm.trained", "reward_model_name_or_path", "reward_model.model.path", "prm.trained names a PRM."),
    _row("format.chat_template_kwargs", "chat_template_kwargs", "data.apply_chat_template_kwargs"),
    _row("sampling.response_length", "max_completion_length", "data.max_response_length"),
    _row("sampling.temperature", "temperature", "rollout.temperature"),
    _row("sampling.backend", "use_vllm", "rollout.name", "It is engine or vllm."),
    _row("sampling.vllm_gpu_memory_utilization", "vllm_gpu_memory_utilization", "rollout.gpu_memory_utilization"),
    _row("sampling.vllm_max_model_length", "vllm_max_model_length", "rollout.max_model_len"),
    _row("sampling.vllm_server_base_url", "vllm_server_base_url vllm_mode", "", "Without it, vLLM is colocated."),
    _row("ppo.vllm_importance_sampling_clip_max", "vllm_importance_sampling_clip_max", ""),
    _row(
        "ppo.total_episodes",
        "max_steps num_train_epochs",
        "trainer.total_training_steps trainer.total_epochs",
        "It counts responses.",
    ),
    _row("ppo.num_generations", "num_generations", "rollout.n"),
    _row("ppo.per_device_train_batch_size", "per_device_train_batch_size", "actor.ppo_micro_batch_size_per_gpu"),
    _row(
        "ppo.gradient_accumulation_steps",
        "gradient_accumulation_steps generation_batch_size",
        "data.train_batch_size",
        "Each process samples this times ppo.per_device_train_batch_size responses for an update.",
    ),
    _row("ppo.num_mini_batches", "steps_per_generation", "actor.ppo_mini_batch_size", "It counts minibatches."),
    _row("ppo.num_ppo_epochs", "num_iterations", "actor.ppo_epochs"),
    _row("ppo.max_tokens_per_pass", "", "actor.ppo_max_token_len_per_gpu"),
    _row("ppo.learning_rate", "learning_rate", "actor.optim.lr", "warmup, prm and orm each have their own."),
    _row("ppo.critic_learning_rate", "", "critic.optim.lr"),
    _row("ppo.critic_warmup_steps", "", "trainer.critic_warmup"),
    _row("ppo.lr_scheduler_type", "lr_scheduler_type", "actor.optim.lr_scheduler_type"),
    _row("ppo.warmup_steps", "warmup_steps", "actor.optim.lr_warmup_steps", "It counts updates."),
    _row("ppo.weight_decay", "weight_decay", "actor.optim.weight_decay"),
    _row("ppo.max_grad_norm", "max_grad_norm", "actor.grad_clip"),
    _row(
        "ppo.gradient_checkpointing",
        "gradient_checkpointing activation_checkpointing",
        "model.enable_gradient_checkpointing",
    ),
    _row("ppo.advantages", "", "algorithm.adv_estimator", "It is gae, grpo, or group for RLOO."),
    _row("ppo.kl_coef", "beta", "algorithm.kl_ctrl.kl_coef actor.kl_loss_coef"),
    _row("ppo.kl_target", "", "algorithm.kl_ctrl.target_kl"),
    _row("ppo.kl_estimator", "", "algorithm.kl_penalty actor.kl_loss_type", "It is k1 or k3."),
    _row("ppo.cliprange", "epsilon", "actor.clip_ratio actor.clip_ratio_low"),
    _row("ppo.epsilon_high", "epsilon_high", "actor.clip_ratio_high"),
    _row("ppo.cliprange_value", "", "critic.cliprange_value"),
    _row("ppo.gamma", "", "algorithm.gamma"),
    _row("ppo.lam", "", "algorithm.lam"),
    _row("ppo.loss_type", "loss_type", "actor.loss_agg_mode", "It is dapo, grpo or dr_grpo."),
    _row(
        "ppo.scale_rewards",
        "scale_rewards",
        "algorithm.norm_adv_by_std_in_grpo",
        "With step rewards the default is none.",
    ),
    _row("ppo.save_steps", "save_steps eval_steps", "trainer.save_freq trainer.test_freq", "It counts updates."),
    _row("ppo.save_total_limit", "save_total_limit", "trainer.max_actor_ckpt_to_keep"),
    _row("ppo.num_sample_generations", "log_completions", "trainer.log_val_generations", "It counts tables in a run."),
    _row("report_to", "report_to", "trainer.logger"),
    _row("wandb.project", "", "trainer.project_name"),
)


def advice_for(name: str) -> str | None:
    """A sentence that names our setting, if `name` is TRL's or verl's for one."""
    name = _PREFIX.sub("", name.replace("-", "_"))
    for row in EQUIVALENTS:
        if name in (*row.trl, *row.verl):
            library = "TRL" if name in row.trl else "verl"
            return f"That is {library}'s name, and here it is --{row.ours.lstrip('-')}. {row.note}".strip()
    return None
