# The reference study's sizes on GSM8K: a 3B generator and two 1.5B reward models, all with LoRA.
#   accelerate launch --config_file launch/ddp.yaml --num_processes 4 rl/ppo.py --config paper
# `stepward plan --config paper` names the fastest launch that fits your GPUs.
# The reward and the estimator are those of small, which were measured with a 360M model (docs/results.md).
# Nothing has been tuned at this size, and the other settings are borrowed:
#   [1] the PPO baseline of VinePPO, github.com/McGill-NLP/VinePPO, configs/polIter_rho1bSft2_ppo_MATH.jsonnet
#   [2] verl's guide to LoRA, github.com/volcengine/verl, docs/advance/ppo_lora.rst
data:
  train: openai/gsm8k:main

model:
  model_name_or_path: HuggingFaceTB/SmolLM3-3B
  use_peft: true
  lora_r: 32  # [2]
  lora_alpha: 32

format:
  # Without /system_override, SmolLM3's template adds today's date, and a run resumed tomorrow would differ.
  system_prompt: >-
    /system_override Solve the problem step by step, one step a line. End with a line that starts with "Answer:".
  chat_template_kwargs:
    enable_thinking: false

sampling:
  temperature: 0.6  # [1]
  response_length: 512
  batch_size: 1024  # or as many as fit

generate:
  num_samples: 8  # as in the reference study

# The labels of tiny_rollout.
label:
  labeller: rollout
  rollout: search  # the binary search of OmegaPRM (Luo et al. 2024)
  num_rollouts: 4
  changed_number: 0.5
  early_answer: 0.5
  wrong_operation: 0.3  # as in small

prm: &reward_model
  model_name_or_path: Qwen/Qwen2.5-1.5B-Instruct
  use_peft: true
  lora_r: 32
  lora_alpha: 32
  learning_rate: 1.0e-4
  per_device_train_batch_size: 16
  gradient_checkpointing: true
orm: *reward_model

reward:
  checker_weight: 4
  shaping: first_error

# On 1, 2, 4 or 8 GPUs an update is that of [1]: 8 responses to each of 64 problems, learned twice in minibatches of 64.
ppo:
  total_episodes: 102400
  per_device_train_batch_size: 16
  episodes_per_update: 512
  num_generations: 8
  advantages: grpo
  filter_groups: true
  kl_coef: 0
  num_ppo_epochs: 2
  num_mini_batches: 8
  max_tokens_per_pass: 3072
  learning_rate: 1.0e-5  # the 1e-6 of [1], times the ten that [2] advises for LoRA
  warmup_steps: 6  # 3% of the updates, as in [1]
  save_steps: 4
