"""Workers that take jobs from a queue in PostgreSQL."""
