# long.yaml on tiny's chains of 3 to 6 operations. The checker keeps its settings from the long ones.
config: tiny
baseline: 3 to 6 operations by checker
cells:
  - {name: 3 to 6 operations}
  - name: 3 to 6 operations by checker
    reward: {prm_weight: 0, orm_weight: 0, checker_weight: 1}
    ppo: {lam: 1, learning_rate: 3.0e-4}
seeds: [0, 1, 2, 3, 4]
