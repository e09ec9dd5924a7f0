# Settings of PPO for logic.yaml. Compare them by the curves and the validation problems.
config: logic
settings:
  data.test_limit: 1  # tuning reads no test figure
  data.validation: null  # proofs as long as the training ones
  data.validation_limit: 100
cells:
  - {name: PRM + ORM}
  - {name: rate 1e-4, ppo: {learning_rate: 1.0e-4, critic_learning_rate: 5.0e-4}}
  - {name: temperature 1, ppo.temperature: 1}
  - name: perfect PRM at temperature 1
    ppo.temperature: 1
    reward: {prm_weight: 0, orm_weight: 0, step_function: "rl.credit_check:first_error_reward"}
  - name: checker
    ppo.advantages: group
    reward: {prm_weight: 0, orm_weight: 0, checker_weight: 1}
seeds: [0]
