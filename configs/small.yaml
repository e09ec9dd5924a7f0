# A pretrained 360M generator and two 135M reward models: one GPU quickly, a CPU in hours.
# Point data.train and data.test at your own files to use it on your own problems.
data:
  train: openai/gsm8k:main
  train_limit: 2000
  test_limit: 500

model:
  model_name_or_path: HuggingFaceTB/SmolLM2-360M-Instruct
  use_peft: true

format:
  system_prompt: Solve the problem step by step, one step a line. End with a line that starts with "Answer:".
  examples:
    - question: A baker has 5 trays with 6 buns on each. She sells 12 buns. How many buns are left?
      solution: |-
        The baker has 5 * 6 = 30 buns.
        After selling 12, she has 30 - 12 = 18 buns.
        Answer: 18

sampling:
  temperature: 0.7
  response_length: 192

generate:
  num_samples: 4

label:
  labeller: rollout
  bare_answers: 0.2

prm: &reward_model
  model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
  learning_rate: 5.0e-5
  num_train_epochs: 2
orm: *reward_model

# The reward and the estimator are those that gained on word_problems, with this generator (docs/results.md).
# The labels are borrowed from tiny_rollout, and the whole has not been measured on GSM8K's prose.
# Without gold answers, set reward.checker_weight to 0, ppo.filter_groups to false and ppo.kl_coef to 0.02.
reward:
  checker_weight: 4  # beside the PRM and the ORM at 1, so that they cannot outweigh a right answer
  shaping: first_error  # as the labels end at the first error

ppo:
  total_episodes: 8192
  num_generations: 8
  num_ppo_epochs: 1
  advantages: grpo
  filter_groups: true  # where all responses are wrong, only the reward models' noise would tell them apart
  kl_coef: 0
  learning_rate: 2.0e-4  # half that of word_problems, which tunes half of the blocks
  save_steps: 16
