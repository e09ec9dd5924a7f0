# Does it help a real model? SmolLM2-360M learns on word problems from four sources, and is measured on SVAMP.
# docs/results.md has the outcome, and says where to get the files in data/.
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

sampling:
  batch_size: 1024

prm: &reward_model
  model_name_or_path: HuggingFaceTB/SmolLM2-360M-Instruct
  learning_rate: 5.0e-5
  per_device_train_batch_size: 64
orm: *reward_model

evaluate:
  files: [data/processbench/gsm8k.json]
  foreign_steps: data/processbench/math.json
