# A whole copy of each model in each process. Pass --num_processes for another number of GPUs.
# Without a GPU the same file starts CPU processes. Never add --cpu: it silently starts only one.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 2
