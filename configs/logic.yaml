# SmolLM2-135M learns on generated deduction problems, on two CPU cores. It needs no other file.
# SFT shows it proofs of one or two hops, and PPO with tree rollouts, a PRM and an ORM takes it on to five.
# To test it on ProntoQA, pass --data.test FILE.
data:
  train: logic
  validation: logic
  test: logic
  more_tests: [logic]
  logic:
    count: 3000
    max_hops: 5
    max_test_hops: 6
    validation_hops: 5  # as in ProntoQA, since a strategy that is chosen on short proofs does not carry over
    distractors: 6
    verdict_step: true  # without it, so small a model guesses the answer even after a right proof
  validation_limit: 100
  test_limit: 500
  more_tests_limit: 200

model:
  model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
  use_peft: true
  lora_frozen_blocks: 8  # of 30

format:
  system_prompt: Prove or refute.

sampling:
  response_length: 160
  temperature: 1
  batch_size: 192
  save_batches: 2

warmup:
  source: worked
  max_worked_steps: 7  # two hops
  learning_rate: 1.0e-3
  max_steps: 700
  per_device_train_batch_size: 1

generate:
  num_problems: 800
  num_samples: 1

label:
  labeller: exact
  reject_detours: true  # or the policy learns to quote true rules that lead nowhere
  siblings: 4
  off_topic: 0.1
  changed_word: 3
  negated: 2  # or the PRM overlooks a "not", and passes either verdict
  early_answer: 1.5  # or the policy learns to give its verdict after a hop or two
  changed_number: 0  # a proof has no numbers
  wrong_operation: 0
  bare_answers: 0.05

prm: &reward_model
  use_peft: true
  lora_frozen_blocks: 12
  learning_rate: 1.0e-3
  num_train_epochs: 2
  batch_by_problem: true
  per_device_train_batch_size: 1
  validation_share: 0.05
  eval_steps: 0.5
orm:
  <<: *reward_model
  max_steps: 300

evaluate:
  probe_limit: 50

select:
  strategies: [cot, majority, prm, weighted, calibrated, oracle]
  num_problems: 200
  aggregate: min
  compare_aggregates: [mean, product]
  choose_on_validation: true

reward:
  orm_weight: 0.5

ppo:
  rollouts: tree
  total_episodes: 2560
  episodes_per_update: 128
  per_device_train_batch_size: 16
  num_ppo_epochs: 1
  num_mini_batches: 8
  recompute_logprobs: false
  keep_activations: true
  learning_rate: 6.0e-4
  max_grad_norm: 0.03  # about the usual norm, so that one odd minibatch does not outweigh the others
  cliprange: 0.8
  kl_coef: 0
  probe_limit: 16
  alarm_window: 32
