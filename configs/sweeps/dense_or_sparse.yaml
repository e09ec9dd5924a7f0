# The default reward beside the ORM alone, each with its tuned lambda and learning rate.
config: tiny
cells:
  - {name: PRM + ORM}
  - {name: ORM alone, config: tiny_orm}
seeds: [0, 1, 2, 3, 4]
