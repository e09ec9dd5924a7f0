config: tiny
grid:
  reward.shaping: [clip, raw, mean, delta, clip_delta, progress, min]
seeds: [0, 1, 2, 3, 4]
