"""From pixels to decisions: size classes, millimetres, calibration and tolerances."""
