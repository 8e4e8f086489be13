"""Fitting outlines to the edges of an image."""
