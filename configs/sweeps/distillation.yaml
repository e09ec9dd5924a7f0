# On-policy distillation beside the verifier. The teacher has tiny's size, and its SFT examples have no slips:
#   stepward run --until warmup --data.chains.carry_slip 0 --data.chains.borrow_slip 0 --run_dir runs/teacher
config: tiny
settings:
  reward: {prm_weight: 0, orm_weight: 0}
  ppo.total_episodes: 1280
baseline: checker
cells:
  - {name: checker, reward.checker_weight: 1, ppo: {lam: 1, learning_rate: 3.0e-4}}
  - name: teacher
    teacher.model_name_or_path: runs/teacher/warmup
    reward.teacher_weight: 1
    ppo: {kl_coef: 0, learning_rate: 3.0e-4}
seeds: [0, 1, 2]
