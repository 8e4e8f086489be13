"""Ellipses and their mathematics. x runs right, y down, and the first pixel's centre is (0, 0)."""

from ovalis.geometry.ellipses import Ellipses

__all__ = ["Ellipses"]
