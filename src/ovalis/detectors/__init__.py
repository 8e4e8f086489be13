"""The detection methods, and the tiling and scale handling that they share."""
