# Both reward models start from the generator, so the three models change their size together.
config: tiny
cells:
  - {name: 0.1M, model.scratch.hidden_size: 60, model.scratch.intermediate_size: 80}
  - {name: 0.3M}
  - {name: 0.7M, model.scratch.hidden_size: 144, model.scratch.intermediate_size: 192}
seeds: [0, 1, 2, 3, 4]
