"""The machine and the software that a run is made with."""
