"""Looks at a project in any layout, and writes the manifest that builds it."""
