# `logic` at the size of one GPU: the same SFT, reward models with over three times the solutions, and a longer PPO.
extends: logic

data:
  validation_limit: 300
  logic:
    validation_hops: null

sampling:
  batch_size: 512
  save_batches: 16

generate:
  num_problems: 2000

label:
  early_answer: 0.75  # or the policy learns to give its verdict after a hop or two

prm: &reward_model
  per_device_train_batch_size: 4
  save_steps: 1000
orm: *reward_model

ppo:
  total_episodes: 10240
  episodes_per_update: 512
  num_generations: 8
  per_device_train_batch_size: 32
  num_mini_batches: 16
  max_tokens_per_pass: 16384
  learning_rate: 1.0e-3
  save_steps: 5
  alarm_window: 512
