# Three reward mixes against the verifier alone, for any config with gold answers or a verifier of its own:
#   stepward sweep against_verifier --config runs/mine/config.yaml
# The seeds share the reward models, which are those of that run if it has trained them.
baseline: verifier
cells:
  # With a critic, a reward that comes only at the end needs a lambda of 1 to reach the first steps.
  - {name: verifier, reward: {prm_weight: 0, orm_weight: 0, checker_weight: 1}, ppo.lam: 1}
  - {name: PRM + ORM + verifier, reward: {prm_weight: 1, orm_weight: 1, checker_weight: 4}}
  # These two read no gold answers in PPO, not even to choose their problems.
  - {name: PRM + ORM, reward: {prm_weight: 1, orm_weight: 1, checker_weight: 0}, ppo.filter_groups: false}
  - {name: PRM, reward: {prm_weight: 1, orm_weight: 0, checker_weight: 0}, ppo.filter_groups: false}
seeds: [0, 1, 2]
seed_key: ppo.seed
