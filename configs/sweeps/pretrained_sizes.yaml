# The sizes of the generator and of the reward models, apart. It needs a GPU.
config: small
cells:
  - name: 135M reward models
  - name: 360M reward models
    prm.model_name_or_path: HuggingFaceTB/SmolLM2-360M-Instruct
    orm.model_name_or_path: HuggingFaceTB/SmolLM2-360M-Instruct
grid:
  model.model_name_or_path: [HuggingFaceTB/SmolLM2-360M-Instruct, HuggingFaceTB/SmolLM2-1.7B-Instruct]
seeds: [0, 1, 2]
