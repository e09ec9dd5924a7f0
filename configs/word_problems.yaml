# SmolLM2-360M learns on word problems, on two CPU cores, from final answers alone. It is asked for bare equations,
# which take fewer tokens than prose. docs/results.md says where to get the files in data/.
extends: small

data:
  train: data/gsm8k/train.jsonl
  max_worked_steps: 2
  more_train: [data/mawps/MultiArith.json, data/mawps/AddSub.json, data/mawps/SingleEq.json]
  train_limit: null
  validation_limit: 300
  test: data/asdiv/test.jsonl
  more_tests: [data/svamp/SVAMP.json, data/gsm8k/test.jsonl]
  test_limit: null
  more_tests_limit: 300

model:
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
  response_length: 64
  batch_size: 256
  save_batches: 4

generate:
  num_problems: 600
  num_samples: 8

label:
  labeller: branch  # rollouts from each step would take longer than all other stages before PPO
  check_equations: true
  off_topic: 0.05
  repeated: 0.02
  empty: 0.02
  changed_number: 0.15
  early_answer: 0.1
  wrong_operation: 0.3
  bare_answers: 0.02

prm: &reward_model
  use_peft: true
  lora_frozen_blocks: 12  # of 30
  learning_rate: 1.0e-3
  num_train_epochs: 1
  batch_by_problem: true
  per_device_train_batch_size: 2
  validation_share: 0.07
  eval_steps: 0.5
  save_steps: 100
orm: *reward_model

evaluate:
  probe_limit: 50

select:
  strategies: [cot, majority, prm, weighted, calibrated, oracle]
  num_problems: 300
  compare_aggregates: [min, product, last]
  choose_on_validation: true

ppo:
  response_length: 96
  episodes_per_update: 128
  per_device_train_batch_size: 64
  num_mini_batches: 4
  max_num_gen_batches: 2  # about half of the groups are kept
  missing_eos_penalty: 0  # with so short a limit, a penalty would pay for stopping early
  recompute_logprobs: false
  keep_activations: true
  learning_rate: 4.0e-4
  probe_limit: 50
