# The same two rates for each reward of logic_gpu_rewards.yaml. Compare them by valid proofs on the validation problems.
config: logic_gpu
settings:
  data.test_limit: 1  # tuning reads no test figure
  data.more_tests_limit: 1
  ppo.total_episodes: 3072
  ppo.save_steps: 6
cells:
  - {name: PRM + ORM at 5e-4, ppo.learning_rate: 5.0e-4}
  - {name: PRM + ORM at 1.5e-3, ppo.learning_rate: 1.5e-3}
  - {name: ORM at 5e-4, reward.prm_weight: 0, ppo.learning_rate: 5.0e-4}
  - {name: ORM at 1.5e-3, reward.prm_weight: 0, ppo.learning_rate: 1.5e-3}
  - {name: checker at 5e-4, reward: &checker {prm_weight: 0, orm_weight: 0, checker_weight: 1}, ppo.learning_rate: 5.0e-4}
  - {name: checker at 1.5e-3, reward: *checker, ppo.learning_rate: 1.5e-3}
seeds: [3]
seed_key: ppo.seed
