"""How far the reward models can be trusted."""
