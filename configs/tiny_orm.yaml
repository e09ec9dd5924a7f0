# tiny with the ORM's score alone as its reward, at the lambda and learning rate that did best on validation problems.
extends: tiny

reward:
  prm_weight: 0

ppo:
  lam: 0.95
  learning_rate: 1.0e-4
