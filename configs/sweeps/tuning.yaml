# Lambda and the learning rate for both arms of dense_or_sparse.yaml, on a seed and a split that it does not use.
# Choose by the validation column.
config: tiny
settings: {data.seed: 1}
cells:
  - {name: PRM + ORM}
  - {name: ORM alone, reward.prm_weight: 0}
grid:
  ppo.lam: [0.8, 0.95, 1.0]
  ppo.learning_rate: [1.0e-4, 3.0e-4]
seeds: [100]
