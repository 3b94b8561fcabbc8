"""Stage 2: compiles what a job selects. None of that code runs here."""
