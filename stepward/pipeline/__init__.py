"""Running stages, resuming them, and telling which are out of date.

Why is a stage out of date? Start at `Manifest.why_outdated`. `planning.py` acts on its answer.
"""
