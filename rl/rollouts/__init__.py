"""The responses of an update: which problems it takes, the sampler of the policy, and the ways to draw a group."""
