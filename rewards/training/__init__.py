"""Training a reward model: binary cross-entropy on hard or soft labels, at the places where it is read."""
