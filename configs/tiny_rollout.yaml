# tiny with the labels that real tasks have: they come from checks of final answers alone.
extends: tiny

label:
  labeller: rollout
  check_negatives: false

prm:
  max_steps: 2700  # these labels are noisier than exact ones
