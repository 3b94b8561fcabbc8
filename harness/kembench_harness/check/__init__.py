"""Stage 3: the gates, one file each. A build that fails one gets no number."""
