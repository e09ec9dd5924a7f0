# tiny on chains of 12 operations, where a reward at the end says least about which step went wrong.
extends: tiny

data:
  chains: {min_operations: 12, max_operations: 12}
  test_limit: 300

sampling:
  response_length: 128

# Half as many solutions in a batch as in tiny, each over twice as long.
warmup:
  per_device_train_batch_size: 8

generate:
  num_problems: 2000

# In PPO the generator also invents borrows. The PRM meets such steps only as synthetic negatives.
label:
  changed_number: 3

prm: &reward_model
  per_device_train_batch_size: 8
orm: *reward_model

# A first solution has about three slips. Under "clip" each would cost, and a bare answer would earn more.
reward:
  shaping: min

ppo:
  total_episodes: 2560
  learning_rate: 3.0e-4
  save_steps: 5
