# Does a shaping get hacked where the generator can pad its solution?
config: tiny_padded
grid:
  reward.shaping: [clip, raw]
seeds: [0, 1, 2, 3, 4]
