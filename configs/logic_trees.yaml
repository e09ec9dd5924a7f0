# logic with the exact labeller as the PRM. It needs no labels and no reward model.
extends: logic

prm:
  trained: exact

reward:
  orm_weight: 0

ppo:
  num_generations: 8
  tree: {attempts: 2}
  total_episodes: 3840
  episodes_per_update: 256
  alarm_window: 128
