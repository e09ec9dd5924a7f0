# GRPO in place of PPO, with no other change, and with the scale that it has for terminal rewards.
config: tiny
cells:
  - {name: PPO}
  - {name: GRPO, ppo.advantages: grpo, ppo.num_generations: 8}
  - {name: GRPO scaled by group, ppo.advantages: grpo, ppo.num_generations: 8, ppo.scale_rewards: group}
seeds: [0, 1, 2, 3, 4]
