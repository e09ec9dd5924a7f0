"""The sources of step labels."""

from rewards.labellers.table import free_labels, label_solutions

__all__ = ["free_labels", "label_solutions"]
