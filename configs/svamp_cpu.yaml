# svamp, cut to what two CPU cores do in about two hours: short problems, and solutions that are bare equations.
extends: svamp

data:
  train: data/mawps/MultiArith.json
  more_train: [data/mawps/AddSub.json, data/mawps/SingleEq.json]
  max_worked_steps: null
  validation_limit: 64
  more_tests_limit: 50

model:
  use_peft: true
  lora_frozen_blocks: 16  # of 32

format:
  system_prompt: Solve the problem with one equation a line, and no words. End with a line that starts with "Answer:".
  examples:
    - question: Omar had some stamps. He got 14 more from his aunt, and now he has 32. How many did he have at first?
      solution: "32 - 14 = 18\nAnswer: 18"
    - question: A baker has 5 trays with 6 buns on each. She sells 11 buns. How many buns are left?
      solution: "5 * 6 = 30\n30 - 11 = 19\nAnswer: 19"
    - question: A teacher shares 28 crayons equally among 4 tables. How many crayons does each table get?
      solution: "28 / 4 = 7\nAnswer: 7"
    - question: Lena read 17 pages on Monday and 25 pages on Tuesday. How many pages did she read in all?
      solution: "17 + 25 = 42\nAnswer: 42"

sampling:
  response_length: 80
  batch_size: 192
  save_batches: 4

generate:
  num_problems: 800

label:
  labeller: outcome
  off_topic: 0.2
  wrong_operation: 0.3  # against a drift to one addition, whatever the question asks
  bare_answers: 0.1

prm: &reward_model
  model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
  use_peft: true
  lora_frozen_blocks: 12  # of 30
  learning_rate: 5.0e-4
  num_train_epochs: 2
  batch_by_problem: true
  per_device_train_batch_size: 4
  validation_share: 0.07
  eval_steps: 0.5
  save_steps: 40
orm: *reward_model

evaluate:
  files: []
  foreign_steps: null
  probe_limit: 50

select:
  strategies: [cot, majority, prm, weighted, oracle]
  num_samples: 4
  compare_weights: false

# Scores that are chances of success differ little, and the penalties would drown them.
reward:
  normalize: true

ppo:
  total_episodes: 1024
  response_length: 144  # so that over 95% of the responses reach an answer
  per_device_train_batch_size: 64
  num_generations: 4
  max_tokens_per_pass: 2048
  learning_rate: 2.0e-4
  lr_scheduler_type: linear
  kl_coef: 0
  save_steps: 16
