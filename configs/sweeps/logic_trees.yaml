# Tree rollouts for SmolLM2-135M on logic, with an exact judge and with learned ones. The seeds share their SFT and their reward models.
config: logic
settings:
  data: {test: data/prontoqa/dev.jsonl, test_limit: 200}
cells:
  - {name: exact, config: ../logic_trees.yaml}
  - {name: PRM + ORM}
seeds: [0, 1, 2]
seed_key: ppo.seed
