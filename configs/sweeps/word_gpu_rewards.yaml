# Four rewards for word_problems_gpu.yaml, with equal episodes. The seeds share their reward models.
config: word_problems_gpu
cells:
  - {name: PRM + ORM}
  - {name: ORM, reward.prm_weight: 0}
  - {name: checker, reward: {prm_weight: 0, orm_weight: 0, checker_weight: 1}}
  - {name: PRM + checker, reward: {orm_weight: 0, checker_weight: 1}}
seeds: [0, 1, 2]
seed_key: ppo.seed
