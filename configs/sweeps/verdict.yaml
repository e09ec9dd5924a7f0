# Whether the verdict foretells the gain: PPO on PRMs from useless to good, also where it would have been stopped.
# First run `stepward run --until train-prm` and `python scripts/bad_prms.py runs/tiny runs/bad_prms`.
config: tiny
settings:
  ppo.stop_on_verdict: false
cells:
  - {name: inverted, prm.trained: runs/bad_prms/inverted}
  - {name: shuffled labels and no ORM, prm.trained: runs/bad_prms/shuffled, reward.orm_weight: 0}
  - {name: shuffled labels, prm.trained: runs/bad_prms/shuffled}
  - {name: 30 steps, prm.max_steps: 30}
  - {name: 300 steps, prm.max_steps: 300}
  - {name: 900 steps, prm.max_steps: 900}
  - {name: 1800 steps}
seeds: [0]
