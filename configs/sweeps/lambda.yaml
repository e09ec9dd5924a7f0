# A dense reward should bear a lower lambda than one that comes at the end.
config: tiny
cells:
  - {name: PRM + ORM}
  - {name: checker, reward.prm_weight: 0, reward.orm_weight: 0, reward.checker_weight: 1}
grid:
  ppo.lam: [0.5, 0.8, 0.95, 1.0]
seeds: [0, 1, 2, 3, 4]
