# What each part of the reward adds. A reward that comes only at the end needs a lambda near 1.
config: tiny
settings:
  label: {changed_number: 0.15, early_answer: 0, wrong_operation: 0}  # as in the runs of docs/results.md
  ppo.stop_on: []  # those went on after a collapse
cells:
  - {name: PRM + ORM}
  - {name: PRM + ORM / 4, reward.orm_weight: 0.25}
  - {name: PRM / 4 + ORM, reward.prm_weight: 0.25}
  - {name: PRM alone, reward.orm_weight: 0}
  - {name: ORM alone, config: tiny_orm}
  - name: checker
    reward: {prm_weight: 0, orm_weight: 0, checker_weight: 1}
    ppo: {lam: 1, learning_rate: 3.0e-4}
  - {name: PRM + checker, reward.orm_weight: 0, reward.checker_weight: 1}
seeds: [0, 1, 2, 3, 4]
