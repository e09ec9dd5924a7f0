# Three rewards for SmolLM2-360M on word problems, with equal episodes. The seeds share their reward models.
config: word_problems
settings:
  data.test_limit: 600
  data.more_tests_limit: 200
cells:
  - {name: PRM + ORM}
  - {name: ORM, reward.prm_weight: 0}
  - {name: checker, reward: {prm_weight: 0, orm_weight: 0, checker_weight: 1}}
seeds: [0, 1, 2]
seed_key: ppo.seed
