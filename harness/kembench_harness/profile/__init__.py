"""Finds where the cycles of a build go, by sampling the very binary that is timed."""
