"""The dashboard's pages. Internal: import `kembench` instead."""
