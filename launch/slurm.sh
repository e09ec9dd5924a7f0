#!/usr/bin/env bash
# PPO and all stages before it, under ZeRO-3. From the activated environment, in a folder that all nodes share:
#   sbatch --nodes 2 --gpus-per-node 8 --time 4:00:00 launch/slurm.sh --config paper
# Ten minutes before its time is up the job saves, stops and requeues itself. Requeued, for whatever reason, it resumes.
# With `doctor` as its first argument, it tries the same job briefly instead.
# --mem=0 asks for all of each node's memory, which --exclusive alone does not.
#SBATCH --job-name=stepward
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --requeue
#SBATCH --signal=B:USR1@600
#SBATCH --open-mode=append
set -uo pipefail

export TORCH_ELASTIC_SHUTDOWN_TIMEOUT=540  # seconds between SIGTERM and SIGKILL, to end an update and save it
action=run
if [ "${1-}" = doctor ]; then action=doctor; shift; fi
first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)

# Each node's own shell fills in its rank.
srun --kill-on-bad-exit=1 bash -c 'exec accelerate launch --machine_rank "$SLURM_NODEID" "$@"' accelerate \
    --config_file "$(stepward path launch/multi_node.yaml)" \
    --num_machines "$SLURM_JOB_NUM_NODES" \
    --num_processes "$((SLURM_JOB_NUM_NODES * ${SLURM_GPUS_ON_NODE:-1}))" \
    --main_process_ip "$first_node" \
    --main_process_port "$((20000 + SLURM_JOB_ID % 10000))" \
    -m stepward "$action" --for ppo "$@" &
step=$!

is_out_of_time=
trap 'is_out_of_time=1; scancel --signal=TERM "$SLURM_JOB_ID"' USR1  # this reaches the step, and not this script
trap : TERM  # on preemption the step gets the signal too, and needs time to save

wait "$step"
status=$?
while kill -0 "$step" 2>/dev/null; do  # a signal ends `wait` early
    wait "$step"
    status=$?
done
if [ -n "$is_out_of_time" ] && [ "$status" -ne 0 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
