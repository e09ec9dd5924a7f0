# logic with tree rollouts, and the exact labeller as the PRM. It needs no labels and no reward model.
extends: logic

prm:
  trained: exact

reward:
  prm_weight: 1
  orm_weight: 0

ppo:
  rollouts: tree
  advantages: auto
  num_generations: 8
  tree: {attempts: 2}
  total_episodes: 3840
  episodes_per_update: 256
  learning_rate: 6.0e-4
  max_grad_norm: 0.03  # about the usual norm, so that one odd minibatch does not outweigh the others
  cliprange: 0.8
