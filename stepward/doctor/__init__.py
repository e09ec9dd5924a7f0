"""`stepward doctor`: a config's checks, and a small trial of each of its stages on random weights.

Start at `diagnose` in `diagnosis.py`. `trials.py` scales each stage down, and says how much work the real one has.
"""
