"""Runs a job on a machine that the user can log in to, or on a Slurm cluster."""
