# Rewards for SmolLM2-135M on logic, with independent rollouts and equal episodes. The seeds share their SFT and their reward models.
config: logic
settings:  # as in the runs of docs/results.md
  data.test: data/prontoqa/dev.jsonl
  generate: {num_problems: 600, num_samples: 4}
  label: {siblings: 0, changed_word: 2, changed_number: 0.15, negated: 0, early_answer: 0}
  prm.num_train_epochs: 1
  orm: {num_train_epochs: 1, max_steps: null}
  reward: {shaping: first_error, prm_weight: 4, orm_weight: 1, clip_threshold: null}
  ppo:
    rollouts: independent
    advantages: step
    total_episodes: 1280
    learning_rate: 4.0e-4
    max_grad_norm: 1
    cliprange: 0.2
    alarm_window: 128
    stop_on: []  # those went on after a collapse
cells:
  - {name: PRM + ORM}
  - {name: ORM, reward.prm_weight: 0}
  - {name: checker, reward: {prm_weight: 0, orm_weight: 0, checker_weight: 1}}
  - name: outcome labels
    label: {labeller: outcome, reject_detours: false, check_negatives: false}
    reward.shaping: progress
seeds: [0, 1, 2]
seed_key: ppo.seed
