# Both reward models start from the generator, so the three models change their size together.
config: tiny
cells:
  - {name: 0.1M, model.scratch.hidden_size: 60, model.scratch.intermediate_size: 80}
  - {name: 0.3M}
  - {name: 1.0M, model.scratch.hidden_size: 180, model.scratch.intermediate_size: 240}
seeds: [0, 1, 2, 3, 4]
