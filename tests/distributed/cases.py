"""Commands that must give the same weights in one process and in two, and how to compare them."""

import shutil
from dataclasses import dataclass

import torch
from peft import AutoPeftModelForCausalLM
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoModelForTokenClassification

# ZeRO-3 releases a matrix between passes only from 100,000 weights on, and only wide models recompute activations.
WIDE = """
precision: float32
data:
  test_limit: 5
  validation_limit: 5
  chains: {count: 800, min_operations: 1, max_operations: 3}
model:
  scratch: {hidden_size: 256, intermediate_size: 400, num_hidden_layers: 1, num_attention_heads: 4}
sampling: {response_length: 36}
warmup: {source: worked, learning_rate: 3e-3, max_steps: 60}
generate: {num_problems: 61, num_samples: 2}
label: {labeller: exact}
prm: &model {learning_rate: 1e-3, max_steps: 4, eval_steps: 2, validation_share: 0.3, save_steps: 3}
orm: *model
evaluate: {probe_limit: 5}
select: {num_samples: 2, critic_rounds: 1}
reward: {orm_weight: 0.5}
ppo:
  total_episodes: 32
  per_device_train_batch_size: 8
  gradient_accumulation_steps: 1
  max_tokens_per_pass: 60
  num_mini_batches: 1
  learning_rate: 1e-4
  save_steps: 2
"""


@dataclass(frozen=True)
class Case:
    stage: str
    flags: str = ""
    tolerance: float = 0.01  # of the difference between two results, as a share of what training changed

    @property
    def section(self):
        return self.stage.removeprefix("train-")

    def command(self, base, folder, processes):
        """On a copy of `base`, unless there is one, and with the same batch for any number of processes."""
        if not folder.exists():
            shutil.copytree(base, folder)
        key, size = ("gradient_accumulation_steps", 2) if self.stage == "ppo" else ("per_device_train_batch_size", 8)
        batch = [f"--{self.section}.{key}", str(size // processes)]
        return [self.stage, "--run_dir", str(folder), "--overwrite", *batch, *self.flags.format(base=base).split()]

    def weights(self, folder):
        """As plain transformers or PEFT loads them."""
        path = folder / ("ppo/final" if self.stage == "ppo" else self.section)
        if (path / "adapter_config.json").exists():
            return AutoPeftModelForCausalLM.from_pretrained(path).float().merge_and_unload().state_dict()
        kind = AutoModelForTokenClassification if self.stage.startswith("train") else AutoModelForCausalLM
        return kind.from_pretrained(path).float().state_dict()


CASES = {
    "ppo": Case("ppo"),
    "ppo-lora": Case("ppo", "--model.use_peft true --ppo.critic_warmup_steps 1 --ppo.weight_decay 1"),
    "ppo-critic": Case("ppo", "--ppo.separate_critic true --ppo.gradient_checkpointing true --ppo.offload_frozen true"),
    "ppo-group": Case("ppo", "--ppo.advantages group"),
    "ppo-grpo": Case("ppo", "--ppo.advantages grpo --ppo.scale_rewards batch --ppo.loss_type grpo"),
    "ppo-tree": Case("ppo", "--ppo.rollouts tree --reward.clip_threshold 0"),  # its PRM passes no step
    "ppo-merged": Case("ppo", "--ppo.rollouts tree --ppo.tree.attempts 0"),
    "ppo-teacher": Case("ppo", "--reward.teacher_weight 5 --teacher.model_name_or_path {base}/../warm/warmup"),
    "prm": Case("train-prm", "--prm.gradient_accumulation_steps 2"),
    "prm-lora": Case("train-prm", "--prm.use_peft true --prm.gradient_checkpointing true"),
    "orm": Case("train-orm"),
    "orm-lora": Case("train-orm", "--orm.use_peft true"),
    "warmup-lora": Case("warmup", "--warmup.source worked --warmup.max_steps 3 --model.use_peft true"),
}


def distance(first, second):
    names = sorted(first.keys() & second.keys())
    return torch.cat([(first[name].float() - second[name].float()).flatten() for name in names]).norm().item()


def start_of(base):
    return load_file(base.parent / "warm/warmup/model.safetensors")
