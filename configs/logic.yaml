# SmolLM2-135M learns on generated deduction problems, on two CPU cores. It needs no other file.
# To test it on ProntoQA as well, pass --data.test FILE. At this size PPO has shown no gain: see docs/results.md.
data:
  train: logic
  validation: logic
  test: logic
  more_tests: [logic]
  logic:
    count: 3000
    max_hops: 4
    max_test_hops: 6
    validation_hops: 5  # as in ProntoQA, since a strategy that is chosen on short proofs does not carry over
    distractors: 4
    verdict_step: true  # without it, so small a model guesses the answer even after a right proof
  validation_limit: 200
  test_limit: 500

model:
  model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
  use_peft: true
  lora_frozen_blocks: 8  # of 30

format:
  system_prompt: Prove or refute.

sampling:
  response_length: 160
  save_batches: 2

warmup:
  source: worked
  learning_rate: 1.0e-3
  max_steps: 240
  per_device_train_batch_size: 2

generate:
  num_problems: 360
  num_samples: 4

label:
  labeller: exact
  off_topic: 0.2
  changed_word: 3
  bare_answers: 0.05

prm: &reward_model
  use_peft: true
  lora_frozen_blocks: 12
  learning_rate: 1.0e-3
  batch_by_problem: true
  per_device_train_batch_size: 1
  validation_share: 0.06
  eval_steps: 0.5
orm: *reward_model

evaluate:
  probe_limit: 50

select:
  strategies: [cot, majority, prm, weighted, calibrated, oracle]
  num_problems: 200
  aggregate: min
  compare_aggregates: [mean, product]
  choose_on_validation: true

ppo:
  total_episodes: 768
  episodes_per_update: 64
  num_ppo_epochs: 1
  num_mini_batches: 4
  keep_activations: true
  learning_rate: 3.0e-4
  critic_learning_rate: 1.0e-3
  lam: 0.9
  kl_coef: 0
  alarm_window: 128
