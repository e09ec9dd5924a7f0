# Merged trees beside GRPO for SmolLM2-360M on word problems, both with the verifier alone. Only the credit differs.
config: word_problems
settings:
  data.test_limit: 600
  data.more_tests_limit: 150
  data.validation_limit: 100
  reward: {prm_weight: 0, orm_weight: 0, checker_weight: 1, normalize: false}
  ppo:
    total_episodes: 6144
    episodes_per_update: 256
    num_generations: 16
    learning_rate: 4.0e-4
    save_steps: 24
    alarm_window: 256
baseline: GRPO
cells:
  - {name: GRPO, ppo.advantages: grpo}
  - {name: trees, ppo: {rollouts: tree, advantages: auto, tree: {attempts: 0, baseline: 0.75}}}
seeds: [0, 1, 2]
seed_key: ppo.seed
