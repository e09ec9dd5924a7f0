"""What a sweep found, from the rows of sweep.json: its conclusion, its tables and its curves."""
