# The default reward beside the ORM alone, each as tuning.yaml finds it best.
config: tiny
cells:
  - {name: PRM + ORM}
  - {name: ORM alone, config: tiny_orm}
seeds: [0, 1, 2, 3, 4]
