"""Build, check, time and compare key encapsulation mechanisms."""
