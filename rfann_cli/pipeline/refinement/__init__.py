"""Loops that add designs to a run: adaptive sampling, and optimization with the simulator."""
