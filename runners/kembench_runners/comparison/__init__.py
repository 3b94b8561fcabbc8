"""Compares builds or revisions in one interleaved job."""
