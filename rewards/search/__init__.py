"""Searches over steps, which both `selection/` and PPO drive.

A search is a generator for one problem. It yields the tasks of a round, and is sent one scored sample for each.
"""
