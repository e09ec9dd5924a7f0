# tiny on chains of 12 operations, where a reward at the end says least about which step went wrong.
extends: tiny

data:
  chains: {min_operations: 12, max_operations: 12}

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
