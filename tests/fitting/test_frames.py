import numpy as np
import pytest
from scipy.linalg import sqrtm

from ovalis.fitting.frames import from_frames, to_frames
from ovalis.geometry.gaussian import covariance
from tests.pictures import random_ellipses


def test_a_frame_is_the_root_of_the_covariance_and_gives_its_ellipse_back(rng):
    params = np.vstack([random_ellipses(rng, 50), [(3, 4, 9, 2, -np.pi / 2), (3, 4, 5, 5, 0)]])
    frames = to_frames(params)
    roots = np.array([sqrtm(matrix) for matrix in covariance(params)])
    assert frames[:, [2, 4, 4, 3]] == pytest.approx(roots.reshape(-1, 4))
    back, overlap = from_frames(frames, params)
    assert covariance(back) == pytest.approx(covariance(params))
    assert back[:, :2] == pytest.approx(params[:, :2])
    assert overlap == pytest.approx(1, abs=1e-3)
    assert (back[:, 2] >= back[:, 3]).all()
    assert ((-np.pi / 2 <= back[:, 4]) & (back[:, 4] < np.pi / 2)).all()
