# Tree rollouts for SmolLM2-135M on logic, with the exact labeller as the PRM.
config: logic
settings:
  data: {test: data/prontoqa/dev.jsonl, test_limit: 200}
  prm.trained: exact
  reward: {prm_weight: 1, orm_weight: 0}
cells:
  - name: trees
    ppo:
      rollouts: tree
      advantages: auto
      num_generations: 8
      tree.attempts: 2
      episodes_per_update: 256
      total_episodes: 3840
      learning_rate: 6.0e-4
      max_grad_norm: 0.03
      cliprange: 0.8  # at 0.2, a rare step that passes can grow by only a fifth in an update
      epsilon_high: 4
seeds: [0]
seed_key: ppo.seed
