# Does a PRM add to the checker where there are no exact labels? Both arms have the checker's tuned lambda and rate.
settings:
  label.wrong_operation: 0  # as in the runs of docs/results.md
  reward: {orm_weight: 0, checker_weight: 1}
  ppo: {lam: 1, learning_rate: 3.0e-4}
  evaluate.models: [prm]
cells:
  - {name: short by checker, config: tiny_rollout, reward.prm_weight: 0}
  - {name: short by checker + PRM, config: tiny_rollout}
  - {name: long by checker, config: tiny_long, reward.prm_weight: 0}
  - name: long by checker + PRM
    config: tiny_long
    reward.shaping: clip
    reward.prm_schedule: [1, 0, 0]  # its labels say what helps the starting policy, and mislead a better one
    label: {labeller: rollout, rollout: search, num_rollouts: 8, check_negatives: false}  # 4 would all fail too often
    prm.max_steps: 4500  # after 1,800 the PRM has hardly begun to spot a slip in such noisy labels
seeds: [0, 1, 2, 3, 4]
