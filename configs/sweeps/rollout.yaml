# Step rewards from checks of final answers alone, beside a control that shows what the rollouts add.
config: tiny_rollout
settings:
  label.wrong_operation: 0  # as in the runs of docs/results.md
cells:
  - {name: rollouts}
  - {name: no rollouts, label.num_rollouts: 0}
seeds: [0, 1, 2, 3, 4]
