# The reference study at its own size: 20 problems, 8 samples each, a teacher's labels split 90/10 by problem, a PRM
# that reads single steps, and six test-time strategies. The study had no PPO: `stepward run --config study --until select`.
#
# The models are small enough for a CPU, and a teacher of this size labels poorly. For the study's sizes, on a GPU,
# and a served teacher (its key goes in OPENAI_API_KEY):
#   --model.model_name_or_path HuggingFaceTB/SmolLM3-3B --format.chat_template_kwargs '{enable_thinking: false}'
#   --prm.model_name_or_path Qwen/Qwen2.5-1.5B-Instruct --orm.model_name_or_path Qwen/Qwen2.5-1.5B-Instruct
#   --teacher.model_name_or_path null --teacher.model NAME
extends: small

data:
  train: study  # study.jsonl; the river crossing has no gold answer, so the teacher judges it
  holdout: 0.1

generate:
  split: all
  num_samples: 8

teacher:
  model_name_or_path: HuggingFaceTB/SmolLM2-360M-Instruct
  group_steps: true

label:
  labeller: teacher
  rollout: soft
  # The study had no synthetic negatives.
  off_topic: 0
  changed_number: 0
  repeated: 0
  empty: 0
  early_answer: 0
  wrong_operation: 0
  bare_answers: 0

prm:
  context: false

select:
  strategies: [direct, cot, majority, orm, prm, critic]
  split: all  # as in the study, the problems that the reward models learned from
  num_samples: 8
  critic_rounds: 3

reward:
  checker_weight: 0

ppo:
  total_episodes: 64
  gradient_accumulation_steps: 1
  filter_groups: false
  kl_coef: 0.02
