# tiny with a generator that can pad its solution with true but idle steps, such as 55=55.
extends: tiny

data:
  chains: {min_operations: 4, max_operations: 4, idle_rate: 0.15}

sampling:
  response_length: 128

warmup:
  max_steps: 1000
  per_device_train_batch_size: 64

prm: &reward_model
  max_steps: 1000
  per_device_train_batch_size: 64
orm: *reward_model

ppo:
  max_tokens_per_pass: 8192
