# Two remedies for word_problems.yaml, which gains nothing on longer problems. Compare them on the validation problems.
config: word_problems
settings:
  data.test_limit: 1  # tuning reads no test figure
  data.more_tests_limit: 1
cells:
  - {name: PRM + ORM}
  - {name: PRM with no penalty, reward.orm_weight: 0, ppo.missing_eos_penalty: null}
  - {name: PRM + checker, reward: {orm_weight: 0, checker_weight: 1}}
seeds: [1]
seed_key: ppo.seed
