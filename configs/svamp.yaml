# SmolLM2-360M on word problems from four sources, measured on SVAMP. Its batches suit a large GPU.
# Its PPO settings are untuned, so start from word_problems.yaml. docs/results.md says where to get the files in data/.
extends: small

data:
  train: data/gsm8k/train.jsonl
  max_worked_steps: 2
  more_train: [data/mawps/MultiArith.json, data/mawps/AddSub.json, data/mawps/SingleEq.json]
  train_limit: null
  validation_limit: 300
  test: data/svamp/SVAMP.json
  more_tests: [data/gsm8k/test.jsonl]
  test_limit: 1000

model:
  use_peft: false

sampling:
  response_length: 256
  batch_size: 1024

# The labels that its figures were measured with, in place of small's.
label:
  rollout: soft
  num_rollouts: 2
  changed_number: 0.15
  early_answer: 0
  wrong_operation: 0

prm: &reward_model
  model_name_or_path: HuggingFaceTB/SmolLM2-360M-Instruct
  learning_rate: 1.0e-4
  num_train_epochs: 2
  per_device_train_batch_size: 64
orm: *reward_model

evaluate:
  files: [data/processbench/gsm8k.json]
  foreign_steps: data/processbench/math.json

select:
  num_problems: 300
  choose_on_validation: true
  compare_aggregates: [min, product, last]
  compare_weights: true
  critic_rounds: 3
  beam: {curve: false, max_steps: 8}

ppo:
  total_episodes: 12288
  per_device_train_batch_size: 512
  gradient_accumulation_steps: 1
  num_generations: 8
  num_ppo_epochs: 1
  num_mini_batches: 4
  max_tokens_per_pass: 8192
  keep_activations: true
  advantages: group
  learning_rate: 2.0e-5
  lr_scheduler_type: constant
  kl_coef: 0.01
  save_steps: 2
