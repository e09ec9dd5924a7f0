# The critic and lambda for the default reward where the generator can pad, on a seed that padding.yaml does not use.
# Choose by the validation column.
config: tiny_padded
grid:
  ppo.separate_critic: [true, false]
  ppo.lam: [0.8, 0.5]
seeds: [100]
