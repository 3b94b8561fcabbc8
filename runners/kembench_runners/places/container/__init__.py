"""Runs a job in containers of the runner image."""
