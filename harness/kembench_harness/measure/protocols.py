"""Forwards to the gates while the callers move."""

from kembench_harness.check.gates.protocols import prepare, tls_obstacle
from kembench_harness.check.subject import Checked as Extended

__all__ = ["Extended", "prepare", "tls_obstacle"]
