# svamp, cut to what two CPU cores with bfloat16 instructions do in a few hours.
extends: svamp

data:
  validation_limit: 64
  more_tests_limit: 100

model:
  use_peft: true
  lora_frozen_blocks: 16  # of 32

sampling:
  response_length: 192
  batch_size: 192

generate:
  num_problems: 640

label:
  labeller: outcome
  off_topic: 0.2
  bare_answers: 0.1

prm: &reward_model
  model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
  use_peft: true
  lora_frozen_blocks: 12  # of 30
  learning_rate: 5.0e-4
  num_train_epochs: 1
  per_device_train_batch_size: 16
  validation_share: 0.07
  eval_steps: 0.5
  save_steps: 20
orm: *reward_model

evaluate:
  files: []
  foreign_steps: null
  probe_limit: 50

# Scores that are chances of success differ little, and the penalties would drown them.
reward:
  normalize: true

ppo:
  total_episodes: 1024
  per_device_train_batch_size: 64
  num_generations: 4
  max_tokens_per_pass: 2048
  learning_rate: 5.0e-4
  lr_scheduler_type: linear
  kl_coef: 0
  save_steps: 16
