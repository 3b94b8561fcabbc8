"""Goes once tls_provider.py imports from check/gates/."""

from kembench_harness.check.gates.protocols import tls_obstacle as tls_obstacle
