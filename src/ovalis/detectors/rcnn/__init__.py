"""The two-stage detector of Pan et al. 2021."""
