# Tree rollouts for SmolLM2-135M on logic, with the exact labeller as the PRM. The seeds share their SFT.
config: logic
settings:
  data: {test: data/prontoqa/dev.jsonl, test_limit: 200}
  prm.trained: exact
  reward: {prm_weight: 1, orm_weight: 0}
  ppo: {learning_rate: 1.0e-3, warmup_steps: 1}
cells:
  - name: trees
    ppo: {rollouts: tree, advantages: auto, total_episodes: 2560, num_mini_batches: 16}
seeds: [0, 1, 2]
seed_key: ppo.seed
