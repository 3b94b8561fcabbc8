"""Reviews a pull request, and tells its author."""
