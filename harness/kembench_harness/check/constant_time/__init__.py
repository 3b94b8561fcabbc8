"""The constant-time check. gates/constant_time.py puts these parts together."""
