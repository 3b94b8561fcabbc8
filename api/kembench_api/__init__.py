"""The web service. Internal: import `kembench` instead."""
