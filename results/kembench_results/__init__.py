"""Run files, statistics, storage, tables and exports. Internal: import `kembench` instead."""
