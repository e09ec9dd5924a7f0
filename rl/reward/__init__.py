"""From scores to rewards on tokens: the mix, the shapings, and the weight of the KL term."""
