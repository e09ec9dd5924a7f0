# Rewards for SmolLM2-135M on logic, with equal episodes. The seeds share their SFT and their reward models.
config: logic
settings:
  label: {changed_number: 0.15, early_answer: 0, wrong_operation: 0}  # as in the runs of docs/results.md
  ppo.stop_on: []  # those went on after a collapse
  data.test: data/prontoqa/dev.jsonl
cells:
  - {name: PRM + ORM}
  - {name: ORM, reward.prm_weight: 0}
  - {name: checker, reward: {prm_weight: 0, orm_weight: 0, checker_weight: 1}}
  - name: outcome labels
    label: {labeller: outcome, reject_detours: false, check_negatives: false}
    reward.shaping: progress
seeds: [0, 1, 2]
seed_key: ppo.seed
