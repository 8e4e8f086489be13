import cv2
import numpy as np
import pytest
from PIL import Image

from ovalis import Ellipses, OvalisError, Spec, inspect
from ovalis.gauging.calibration import Calibration
from ovalis.gauging.millimetres import to_pixels
from ovalis.inspection.calibrate import calibrate
from ovalis.inspection.targets import write_target
from ovalis.io.images import write_image
from ovalis.synthetic.camera import Camera, dot_grid
from tests.pictures import THREE_HOLES, plate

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


def printed(tmp_path, pattern, grid, camera, pitch=12):
    """The product's own page, seen through OpenCV's camera model."""
    width, height = write_target(tmp_path / "target.png", grid, pitch, pattern)
    with Image.open(tmp_path / "target.png") as page:
        assert np.divide(page.size, page.info["dpi"]) * 25.4 == pytest.approx(
            (width, height), abs=0.05
        )
        sheet = np.asarray(page.convert("L").resize((int(width * 12), int(height * 12)), Image.BOX))
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    seen = camera.project((corners - 0.5) * (width, height))
    to_picture = cv2.getPerspectiveTransform(*np.float32([corners * sheet.shape[::-1] - 0.5, seen]))
    sheet = cv2.GaussianBlur(30 + 0.7 * sheet.astype(np.float32), (0, 0), 2.5)
    picture = cv2.warpPerspective(sheet, to_picture, (camera.width, camera.height), borderValue=208)
    return (
        (picture + np.random.default_rng(0).normal(0, 1.5, picture.shape)).round().astype(np.uint8)
    )


@pytest.mark.parametrize(
    ("pattern", "grid"),
    [("dots", (6, 5)), ("staggered", (6, 9)), ("checkerboard", (6, 5))],
)
@pytest.mark.parametrize("turns", [0, 2])
def test_each_printed_target_gives_true_sizes(tmp_path, find_round, rng, pattern, grid, turns):
    camera = Camera(560, 460, px_per_mm=4.5, tilt_degrees=20)
    picture = np.rot90(printed(tmp_path, pattern, grid, camera), turns)
    calibration = calibrate(picture, grid, 12, find_round, pattern=pattern)
    holes = np.array([(-18, -10, 4, 4, 0), (17, 12, 4, 4, 0)], float)
    found = find_round(np.rot90(camera.photograph(holes, rng), turns), scale=calibration)
    assert found.diameter_mm == pytest.approx(8, abs=0.015)
    assert np.ptp([found.x_mm, found.y_mm], axis=1) == pytest.approx((35, 22), abs=0.03)


def test_slips_with_a_target_are_named(tmp_path, find_round):
    camera = Camera(560, 460, px_per_mm=4.5)
    board = printed(tmp_path, "checkerboard", (6, 5), camera)
    assert calibrate(board, (7, 6), 12, find_round, pattern="checkerboard").residual_px < 0.1
    with pytest.raises(OvalisError, match="no checkerboard of 9x6"):
        calibrate(board, (9, 6), 12, find_round, pattern="checkerboard")
    staggered = printed(tmp_path, "staggered", (6, 9), camera)
    with pytest.raises(OvalisError, match="no grid of exactly 6x9"):
        calibrate(staggered, (6, 9), 12, find_round)
    with pytest.raises(OvalisError, match="no checkerboard"):
        calibrate(staggered, (6, 9), 12, find_round, pattern="checkerboard")


@pytest.mark.parametrize("step", [2, 3])
def test_corners_several_squares_apart_are_refused(tmp_path, find_round, monkeypatch, step):
    board = printed(tmp_path, "checkerboard", (10, 7), Camera(560, 460, px_per_mm=3.5))
    every = cv2.findChessboardCorners(board, (10, 7))[1].reshape(7, 10, 1, 2)
    sparse = every[::step, ::step][:3, :4].reshape(-1, 1, 2).copy()
    # As OpenCV answers on some photographs, when it is asked for too small a board.
    monkeypatch.setattr(cv2, "findChessboardCorners", lambda *_: (True, sparse))
    with pytest.raises(OvalisError, match="no checkerboard of 4x3"):
        calibrate(board, (4, 3), 12, find_round, pattern="checkerboard")


def test_a_place_maps_back_to_its_pixel_even_far_outside(grid_picture):
    calibration = calibrate(grid_picture, (11, 9), 12)
    circles = [
        (x, y, 3, 3, 0) for x, y in ((0, 0), (120, 96), (60, 48), (5000, -3000), (-900, 900))
    ]
    seen = to_pixels(Ellipses(circles), calibration)
    true = CAMERA.project(np.array(circles)[:3, :2] - (60.0, 48))
    assert seen.params[:3, :2] == pytest.approx(true, abs=0.1)
    assert np.isfinite(seen.params).all()


def test_one_disc_gives_the_scale(run, tmp_path, find_round):
    write_image(tmp_path / "disc.png", plate([(100.3, 80.2, 60)]))
    assert "0.25" in run("calibrate", "disc.png", "--reference", 30, "--out", "camera.json").out
    calibration = Calibration.load(tmp_path / "camera.json")
    assert find_round(plate([(50, 60, 20)]), scale=calibration).diameter_mm == pytest.approx(
        10, abs=0.01
    )
    for shapes, cause in ([(100, 80, 60, 56, 0)], "straight down"), (THREE_HOLES, "there are 3"):
        with pytest.raises(OvalisError, match=cause):
            calibrate(plate(shapes), detector=find_round, reference=30)


def test_beyond_the_calibrated_area_nothing_is_measured(find_round, rng):
    camera = Camera(640, 480, distortion=(-0.25, 0.08))
    calibration = calibrate(camera.photograph(dot_grid(5, 4, 8), rng), (5, 4), 8, find_round)
    spec = Spec(unit="mm", holes=[{"diameter": 8, "tolerance": 0.1, "count": 1}])
    inside, beyond = (camera.photograph(np.array([(x, 0.7 * x, 4, 4, 0)]), rng) for x in (5, 44))
    assert inspect(inside, spec, find_round, calibration).passed
    assert (
        "beyond the calibrated area"
        in inspect(beyond, spec, find_round, calibration).faults[0].message
    )
    found = find_round(beyond, scale=calibration)
    assert abs(found.diameter_mm - 8) / 8 < 2 * found.diameter_se / found.diameter
