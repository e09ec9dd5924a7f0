# `paper` on competition problems: it learns from MATH's 7,500 training problems, and is measured on MATH-500.
extends: paper

data:
  train: DigitalLearningGmbH/MATH-lighteval:default
  test: HuggingFaceH4/MATH-500

sampling:
  response_length: 1024  # as in VinePPO's PPO baseline on MATH

generate:
  num_samples: 4
