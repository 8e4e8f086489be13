"""The one-stage detector: a network that gives Gaussians from slots of several radii."""
