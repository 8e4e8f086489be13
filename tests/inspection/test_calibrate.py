import numpy as np
import pytest

from ovalis import OvalisError
from ovalis.gauging.calibration import Calibration
from ovalis.inspection.calibrate import calibrate
from ovalis.synthetic.camera import Camera, dot_grid

CAMERA = Camera(tilt_degrees=30, distortion=(-0.25, 0.08))


@pytest.fixture(scope="module")
def grid_picture():
    return CAMERA.photograph(dot_grid(11, 9, 12), np.random.default_rng(0))


def test_sizes_and_places_are_true_under_tilt_and_distortion(
    grid_picture, find_round, rng, tmp_path
):
    calibrate(grid_picture, (11, 9), 12).save(tmp_path / "camera.json")
    calibration = Calibration.load(tmp_path / "camera.json")
    assert calibration.residual_px < 0.03
    holes = dot_grid(4, 3, 30)
    holes[:, 2:4] = rng.uniform(2, 11, (12, 1))
    found = find_round(CAMERA.photograph(holes, rng), scale=calibration)
    places = np.column_stack([found.columns["x_mm"], found.columns["y_mm"]]) - (60, 48)
    own = np.linalg.norm(places - holes[:, None, :2], axis=2).argmin(axis=1)
    assert places[own] == pytest.approx(holes[:, :2], abs=0.05 / CAMERA.px_per_mm)
    assert (
        np.sqrt(np.mean((found.columns["diameter_mm"][own] - 2 * holes[:, 2]) ** 2))
        * CAMERA.px_per_mm
        < 0.05
    )
    with pytest.raises(OvalisError, match="for images of 1024x768"):
        find_round(grid_picture[:700], scale=calibration)


def test_a_turned_grid_and_a_second_view(grid_picture, rng):
    other = Camera(tilt_degrees=-20, distortion=CAMERA.distortion).photograph(
        dot_grid(9, 11, 10), rng
    )
    assert calibrate([grid_picture, other], (11, 9), 12).residual_px < 0.03


@pytest.mark.parametrize("grid", [(10, 9), (12, 9)])
def test_the_wrong_grid_size_is_refused(grid_picture, grid):
    with pytest.raises(OvalisError, match="largest regular patch has 99"):
        calibrate([grid_picture], grid, 12)
