# One process on one device, also on a machine with several GPUs. Stepward chooses the precision itself.
compute_environment: LOCAL_MACHINE
distributed_type: "NO"
num_machines: 1
num_processes: 1
