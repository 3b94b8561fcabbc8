"""The gates that need more than a build's own worker: a second build, or Valgrind."""
