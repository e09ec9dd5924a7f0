# tiny with a generator that can pad its solution with true but idle steps, such as 55=55.
extends: tiny

data:
  chains: {min_operations: 4, max_operations: 4, idle_rate: 0.15}

sampling:
  response_length: 96

# Below lambda 1, putting off a risky step looks like a gain, unless the critic knows that the risk is still to come.
ppo:
  separate_critic: true
