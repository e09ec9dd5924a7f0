# tiny as it comes.
config: tiny
cells:
  - {name: PRM + ORM}
seeds: [0, 1, 2, 3, 4]
