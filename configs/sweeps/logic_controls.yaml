# Controls for the sweep logic_trees, with about the training time of its cell "exact": one has no trees, and one no step judge.
config: logic_trees
settings:
  data: {test_limit: 200, more_tests: []}
cells:
  - name: exact without trees  # the settings that were tuned for independent rollouts, in the sweep logic_rewards
    reward: {shaping: first_error, prm_weight: 4}
    ppo:
      rollouts: independent
      advantages: step
      num_generations: 4
      total_episodes: 1920
      episodes_per_update: 128
      learning_rate: 4.0e-4
      max_grad_norm: 1
      cliprange: 0.2
  - {name: trees by checker, reward: {prm_weight: 0, checker_weight: 1}}
seeds: [0]
seed_key: ppo.seed
