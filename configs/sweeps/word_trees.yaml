# The recipe of word_problems beside merged trees and GRPO, which have the verifier alone. The episodes make the training
# times about equal, going by shorter runs.
config: word_problems
baseline: GRPO
cells:
  - {name: recipe}
  - name: trees
    reward: &verifier {prm_weight: 0, orm_weight: 0, checker_weight: 1, no_answer_penalty: 0}
    ppo:
      <<: &groups {episodes_per_update: 256, num_generations: 16, filter_groups: false}
      rollouts: tree
      advantages: auto
      tree: {attempts: 0, baseline: 0.75}
      total_episodes: 24576
  - name: GRPO
    reward: *verifier
    ppo: {<<: *groups, total_episodes: 16384}
seeds: [0, 1, 2]
seed_key: ppo.seed
