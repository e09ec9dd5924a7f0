# The reference study's sizes: a 3B generator and two 1.5B reward models, all with LoRA. It needs a GPU that
# holds all three. These settings are a starting point: this config has not been run.
data:
  train: openai/gsm8k:main

model:
  model_name_or_path: HuggingFaceTB/SmolLM3-3B
  use_peft: true

format:
  system_prompt: Solve the problem step by step, one step a line. End with a line that starts with "Answer:".
  chat_template_kwargs:
    enable_thinking: false

sampling:
  response_length: 512
  batch_size: 256

prm: &reward_model
  model_name_or_path: Qwen/Qwen2.5-1.5B-Instruct
  use_peft: true
  learning_rate: 1.0e-4
  gradient_accumulation_steps: 4
orm: *reward_model

ppo:
  total_episodes: 51200
  per_device_train_batch_size: 16
  gradient_accumulation_steps: 16
  num_generations: 8
  max_tokens_per_pass: 4096
  learning_rate: 1.0e-5
  critic_learning_rate: 1.0e-4
  critic_warmup_steps: 5
  kl_coef: 0.02
