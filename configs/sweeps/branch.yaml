# The two labellers that sample nothing, with the PRM as the only reward. Branches need several samples of a problem.
config: tiny_rollout
settings:
  generate: {num_problems: 1500, num_samples: 8}
  prm.max_steps: 1800
  reward.orm_weight: 0
  evaluate.models: [prm]
baseline: outcome
cells:
  - {name: outcome, label.labeller: outcome}
  - {name: branch, label.labeller: branch}
seeds: [0, 1]
