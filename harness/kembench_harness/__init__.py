"""Catalog, build, check and measure. Internal: import `kembench` instead."""
