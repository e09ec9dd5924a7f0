# GRPO in place of PPO, with no other change, and with the scale that it has for terminal rewards.
config: tiny
settings:
  label: {changed_number: 0.15, early_answer: 0, wrong_operation: 0}  # as in the runs of docs/results.md
  ppo.stop_on: []  # those went on after a collapse
cells:
  - {name: PPO}
  - {name: GRPO, ppo.advantages: grpo, ppo.num_generations: 8}
  - {name: GRPO scaled by group, ppo.advantages: grpo, ppo.num_generations: 8, ppo.scale_rewards: group}
seeds: [0, 1, 2, 3, 4]
