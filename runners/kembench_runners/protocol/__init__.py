"""How a job and its files reach another process, and how its answer is read."""
