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

ppo:
  total_episodes: 8000
  per_device_train_batch_size: 16
  gradient_accumulation_steps: 1
  num_generations: 4
  learning_rate: 3.0e-5
  critic_learning_rate: 2.0e-4
  critic_warmup_steps: 1
  kl_coef: 0.02
  save_steps: 16  # 135M reward models can be exploited within 1,000 episodes, and the best checkpoint comes before that
