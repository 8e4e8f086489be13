"""The patch network, the judge and the likeness weights: their data, losses and trainer."""
