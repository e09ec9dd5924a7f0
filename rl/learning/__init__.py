"""From rewards to a gradient: the actor and the critic, advantages, losses and the optimiser."""
