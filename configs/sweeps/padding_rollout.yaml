# Does a shaping get hacked where the generator can pad its solution? The labels are those of tiny_rollout.
# A run ends once an alarm shows the harm.
config: tiny_padded
settings:
  label.wrong_operation: 0  # as in the runs of docs/results.md
  label: {labeller: rollout, rollout: search, check_negatives: false, changed_number: 0.5}
  prm.max_steps: 2700
  ppo.stop_on: [reward_up_accuracy_down]
grid:
  reward.shaping: [clip, raw]
seeds: [0, 1, 2, 3, 4]
