# How soon does PRM + ORM reach the accuracy at which the verifier alone ends, on chains of 12 operations?
# Each has the lambda (0.8 or 1) and the learning rate (1e-4 or 3e-4) that did best on another seed and split.
config: tiny_long
settings:
  label.wrong_operation: 0  # as in the runs of docs/results.md
baseline: 12 operations by checker
cells:
  - {name: 12 operations}
  - name: 12 operations by checker
    reward: {prm_weight: 0, orm_weight: 0, checker_weight: 1}
    ppo: {lam: 1, learning_rate: 3.0e-4}
seeds: [0, 1, 2, 3, 4]
