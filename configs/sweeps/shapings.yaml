config: tiny
settings:
  label: {changed_number: 0.15, early_answer: 0, wrong_operation: 0}  # as in the runs of docs/results.md
  ppo.stop_on: []  # those went on after a collapse
grid:
  reward.shaping: [clip, raw, mean, delta, clip_delta, progress, min]
seeds: [0, 1, 2, 3, 4]
