"""The gates, one file each. A build that fails one gets no number."""
