"""Follows a project's own build, and writes the manifest for its KEMs. Start at adoption.py."""
