# For wandb's own sweeps, which can search as well as cross:
#   wandb sweep configs/sweeps/wandb.yaml
#   wandb agent ENTITY/stepward/SWEEP_ID
# A parameter is any dotted key. Agents on one machine share the stages in --run_dir.
project: stepward
program: stepward
command: ["${env}", "${program}", sweep, --trial, --config, tiny, --run_dir, runs/trials, "${args}"]
method: grid
metric:
  name: validation/best_accuracy
  goal: maximize
parameters:
  reward.prm_weight:
    values: [0, 0.5, 1]
  ppo.lam:
    values: [0.8, 0.95, 1]
  seed:
    values: [0, 1, 2]
