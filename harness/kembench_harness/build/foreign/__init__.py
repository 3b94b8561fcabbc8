"""Builds other people's folders as they are."""
