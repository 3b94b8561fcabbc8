"""Where a run executes: this machine, a container or a fleet worker. Internal: import `kembench` instead."""
