"""Decisions that need a detector: calibrating from a dot grid, and passing or failing parts."""
