# Tree rollouts for SmolLM2-135M on logic. The seeds share their SFT.
config: ../logic_trees.yaml
settings:
  data: {test: data/prontoqa/dev.jsonl, test_limit: 200}
cells:
  - {name: trees}
seeds: [0, 1, 2]
seed_key: ppo.seed
