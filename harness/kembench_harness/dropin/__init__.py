"""Builds directories in the layouts of SUPERCOP, PQClean, NIST and pq-crystals, as they are."""
