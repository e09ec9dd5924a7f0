# Remedies for the small gain of logic.yaml. Compare them by valid proofs on the validation problems.
config: logic
settings:
  data.validation_limit: 300
  data.logic.validation_hops: null
  data.test_limit: 1  # tuning reads no test figure
  data.more_tests_limit: 1
  reward.orm_weight: 0
cells:
  - {name: higher rate, ppo.learning_rate: 1.0e-3}
  - {name: higher rate for longer, ppo: {learning_rate: 1.0e-3, total_episodes: 3840}}
  - {name: early answers, label.early_answer: 0.75, ppo: {learning_rate: 6.0e-4, total_episodes: 2560}}
seeds: [0]
seed_key: ppo.seed
