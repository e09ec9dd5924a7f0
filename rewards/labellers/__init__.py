"""The sources of step labels."""
