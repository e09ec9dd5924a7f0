"""Measuring a run: metrics, validation, alarms, the probe of the reward, and results on test problems."""
