"""`make gpu-check`: all that needs a GPU, in ten minutes and with no download. Start at `__main__.py`."""
