"""Stage 2: compiles what a job selects. Nothing runs here but the subroutines of a SUPERCOP tree."""
