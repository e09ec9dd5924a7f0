"""The same rollouts through both PPO trainers: equal in length, unpadded, in one micro-batch, with no PRM.

There are several epochs, since in the first the ratio is 1 and the policy loss is 0 whatever the code does.
"""

from collections.abc import Sequence
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import torch
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, LlamaConfig

from benchmarks.workload import Workload
from stepward.models.scratch import scratch_tokenizer
from stepward.records import Problem, Solution

_ROWS, _PROMPT, _RESPONSE = 8, 5, 12
_SETTINGS: dict[str, Any] = {
    "total_episodes": _ROWS,
    "per_device_train_batch_size": _ROWS,
    "gradient_accumulation_steps": 1,
    "num_mini_batches": 1,
    "num_ppo_epochs": 4,
    "response_length": _RESPONSE,
    "temperature": 0.7,
    "learning_rate": 1e-3,
    "lr_scheduler_type": "constant",
    "max_grad_norm": 0.0,
    "kl_coef": 0.05,
    "gamma": 0.99,
    "lam": 0.9,
}


def trl(_: Workload) -> dict[str, Any]:
    """Runs in the peer's environment."""
    from datasets import Dataset
    from trl.experimental.ppo import PPOTrainer, ppo_trainer

    from benchmarks.ppo_trl import trl_config

    tokenizer, tokens, (policy, reference, scorer, critic) = _parts()
    whiten, advantages = ppo_trainer.masked_whiten, []

    def fixed_rollouts(model: Any, *_: Any) -> tuple[torch.Tensor, torch.Tensor]:
        return tokens, model(tokens).logits[:, _PROMPT - 1 : -1] / _SETTINGS["temperature"]

    def note_advantages(*arguments: Any) -> torch.Tensor:
        advantages.append(whiten(*arguments))
        return advantages[0]

    dataset = Dataset.from_dict({"input_ids": tokens[:, :_PROMPT].tolist()})
    with TemporaryDirectory() as folder:
        config = trl_config(folder, use_cpu=True, bf16=False, **_SETTINGS)
        trainer = PPOTrainer(config, tokenizer, policy, reference, scorer, dataset, critic, eval_dataset=dataset)
        trainer.dataloader = [{"input_ids": tokens[:, :_PROMPT]}]  # unshuffled
        with patch.multiple(ppo_trainer, batch_generation=fixed_rollouts, masked_whiten=note_advantages):
            trainer.train()
    logs = trainer.state.log_history[0]
    names = ("loss/policy_avg", "loss/value_avg", "policy/clipfrac_avg", "val/clipfrac_avg")
    return {"advantages": advantages[0].flatten().tolist(), "losses": [logs[name] for name in names]}


def ours(_: Workload) -> dict[str, Any]:
    from rl import PPOConfig, PPOTrainer, Reward, RewardConfig
    from rl.learning.advantages import compute_advantages
    from rl.masked import no_reduce
    from rl.rollouts.batch import Batch
    from stepward.generation.generator import Sample
    from stepward.models.engine.sampling import Completion

    tokenizer, tokens, (policy, reference, scorer, critic) = _parts()
    with torch.no_grad():
        scores = scorer(tokens).logits[:, 0].tolist()
        logits = policy(tokens).logits[:, _PROMPT - 1 : -1] / _SETTINGS["temperature"]
        logprobs = logits.log_softmax(-1).gather(2, tokens[:, _PROMPT:, None])[..., 0].tolist()
    solution = Solution("", "", "1", ("1",), "1", None, truncated=False)
    samples = [
        Sample(solution, tuple(row[:_PROMPT]), Completion(tuple(row[_PROMPT:]), tuple(drawn), finished=True))
        for row, drawn in zip(tokens.tolist(), logprobs, strict=True)
    ]

    class TheirScores:
        def score(self, questions: Sequence[str], solutions: Sequence[Sequence[str]]) -> list[float]:
            return list(scores)

    reward = Reward(RewardConfig(prm_weight=0), orm=TheirScores())
    with TemporaryDirectory() as folder:
        config = PPOConfig(separate_critic=True, **_SETTINGS)
        trainer = PPOTrainer(
            policy, tokenizer, reward, [Problem("", "")], config=config, output_dir=folder, precision="float32"
        )
        assert trainer.reference is not None
        trainer.reference.load_state_dict(reference.state_dict())
        trainer.model.critic.backbone.load_state_dict(critic.base_model.state_dict())
        trainer.model.critic.head.weight.data.copy_(critic.score.weight)
        trainer.model.critic.head.bias.requires_grad_(False)  # TRL's head has none
        advantages = compute_advantages(trainer.score(Batch(samples, samples), 0), config, no_reduce).advantages
        with patch.object(trainer, "roll_out", lambda _: Batch(samples, samples)):
            trainer.train()
    logs = trainer.state.log_history[0]
    names = ("policy/loss", "value/loss", "policy/clip_fraction", "value/clip_fraction")
    return {"advantages": advantages.flatten().tolist(), "losses": [logs[name] for name in names]}


def _parts() -> tuple[Any, torch.Tensor, list[Any]]:
    """A tokenizer, the rollouts, and four random models: policy, reference, reward model and critic."""
    tokenizer = scratch_tokenizer()
    torch.manual_seed(0)
    tokens = torch.randint(4, 50, (_ROWS, _PROMPT + _RESPONSE))
    tokens[:, -1] = tokenizer.eos_token_id
    shape = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
    shape |= {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id, "num_labels": 1}
    kinds = [AutoModelForCausalLM] * 2 + [AutoModelForSequenceClassification] * 2
    return (tokenizer, tokens, [kind.from_config(LlamaConfig(**shape, initializer_range=0.2)) for kind in kinds])
