# Do trees reach the verifier's final accuracy on chains of 12 operations in half of its time?
# The checker has its tuned lambda and rate. Each arm of trees has as many episodes as fit in under half of its time.
config: tiny_long
settings:
  reward: {orm_weight: 0, checker_weight: 1}
  ppo.learning_rate: 3.0e-4
  evaluate.models: [prm]
baseline: checker
cells:
  - {name: checker, reward.prm_weight: 0, ppo.lam: 1}
  - name: trees by checker
    reward.prm_weight: 0
    ppo: &trees
      rollouts: tree
      tree: {attempts: 0}  # a PRM from these labels has no threshold that tells right steps from wrong ones
      total_episodes: 2816
      episodes_per_update: 256
      num_generations: 8
      num_ppo_epochs: 1
      num_mini_batches: 4
      kl_coef: 0
      keep_activations: true
  - name: trees by checker + PRM
    label: {labeller: rollout, rollout: search, num_rollouts: 8, check_negatives: false}
    prm.max_steps: 4500
    ppo: {<<: *trees, total_episodes: 2304}
seeds: [0, 1, 2]
