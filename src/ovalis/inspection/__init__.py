"""Decisions that need a detector: calibrating a camera, and passing or failing parts."""
