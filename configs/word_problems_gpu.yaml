# `word_problems` at the size of one GPU: reward models with three times the solutions, and 16 times the episodes.
extends: word_problems

sampling:
  batch_size: 512
  save_batches: 16

generate:
  num_problems: null
  num_samples: 8

prm: &reward_model
  per_device_train_batch_size: 6
  save_steps: 1000
orm: *reward_model

ppo:
  total_episodes: 8192
  episodes_per_update: 512
  num_generations: 8
  num_mini_batches: 8
  max_tokens_per_pass: 8192
  save_steps: 8
  alarm_window: 512
