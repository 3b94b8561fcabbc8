"""Checks other people's code against the references of its own convention."""
