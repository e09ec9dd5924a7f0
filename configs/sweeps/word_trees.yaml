# Merged trees beside GRPO for SmolLM2-360M on word problems. The verifier is the only reward, and only the credit differs.
config: word_problems
settings:
  data: {validation_limit: 100, test_limit: 600, more_tests_limit: 150}
  reward: {prm_weight: 0, orm_weight: 0, checker_weight: 1, no_answer_penalty: 0, normalize: false}
  ppo:
    total_episodes: 7680
    episodes_per_update: 256
    num_generations: 16
    missing_eos_penalty: 0
    learning_rate: 4.0e-4
    save_steps: 30
    alarm_window: 256
baseline: GRPO
cells:
  - {name: trees, ppo: {rollouts: tree, advantages: auto, tree: {attempts: 0, baseline: 0.75}}}
  - {name: GRPO, ppo.advantages: grpo}
seeds: [0, 1, 2]
seed_key: ppo.seed
