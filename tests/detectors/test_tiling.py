import numpy as np
import pytest

from ovalis.detectors.candidates import Candidates
from ovalis.detectors.tiling import predict_tiled


@pytest.mark.parametrize("shape", [(1, 1), (1, 70, 3), (70, 1, 3), (32, 64), (33, 45, 3)])
def test_a_network_is_given_the_pixels_and_then_grey(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)[::-1]
    tiles = []

    def predict(tile, floor):
        tiles.append(tile)
        return Candidates.none(1)

    predict_tiled(predict, pixels, 0.5, 32)

    height, width = shape[:2]
    padding = (0, -height % 32), (0, -width % 32), (0, 0)
    wanted = np.pad(np.atleast_3d(pixels), padding, constant_values=128)
    assert len(tiles) == 1
    assert (tiles[0][..., :3] == wanted).all()
