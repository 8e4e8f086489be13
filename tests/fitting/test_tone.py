"""True sizes through ordinary cameras. The cameras here share no code with the product."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, PngImagePlugin

import ovalis
from ovalis.io.tone import stated_gamma
from tests.pictures import discs, grid, plate

HOLES = grid(2, 2, 80, 24)
ROUGH = HOLES[:, [0, 1, 2, 2, 2]] * (1, 1, 1, 1, 0)


def srgb(light):
    return np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def sharpened(values):
    return 2 * values - cv2.GaussianBlur(values, (0, 0), 1.5)


def photograph(camera, bright, blur=1.2, holes=HOLES, quality=92):
    ground, fill = (0.04, 0.8) if bright else (0.8, 0.04)
    light = discs(holes, (160, 160), ground, fill, blur, noise=0.004).clip(0)
    stored = (255 * camera(light)).round().clip(0, 255).astype(np.uint8)
    if quality is None:
        return stored
    return cv2.imdecode(cv2.imencode(".jpg", stored, (cv2.IMWRITE_JPEG_QUALITY, quality))[1], 0)


@pytest.mark.parametrize("bright", [False, True])
@pytest.mark.parametrize("blur", [0.9, 1.5])
@pytest.mark.parametrize("camera", [np.asarray, srgb], ids=["linear", "srgb"])
def test_a_tone_curve_does_not_change_the_size(camera, blur, bright):
    fit = ovalis.refine(photograph(camera, bright, blur), ROUGH)
    assert fit.diameter == pytest.approx(48, abs=0.06)
    assert fit.diameter_se.max() < 0.1


@pytest.mark.parametrize("bright", [False, True])
@pytest.mark.parametrize(
    "camera",
    [
        lambda light: 2.5 * light,
        lambda light: srgb(2 * light),
        lambda light: sharpened(srgb(light)),
    ],
    ids=["clipped", "clipped srgb", "sharpened"],
)
def test_the_stated_error_covers_what_cannot_be_undone(camera, bright):
    fit = ovalis.refine(photograph(camera, bright), ROUGH)
    assert (np.abs(fit.diameter - 48) < 2 * fit.diameter_se).all()


def test_defocus_is_not_taken_for_a_curve():
    y, x = np.mgrid[-4:5, -4:5]
    disc = (3.2 - np.hypot(x, y)).clip(0, 1)
    defocus = lambda light: cv2.filter2D(light, -1, disc / disc.sum())  # noqa: E731
    fit = ovalis.refine(photograph(defocus, True, blur=0.4), ROUGH)
    assert fit.diameter == pytest.approx(48, abs=0.06)


@pytest.mark.parametrize("width", [4, 6, 7, 8])
@pytest.mark.parametrize("fill", [[220, 40], [160, 220]], ids=["ring", "chamfer"])
def test_a_second_edge_is_not_taken_for_a_curve(width, fill):
    rims = [(100, 80, 60), (100, 80, 60 - width)]
    fit = ovalis.refine(plate(rims, ground=40, fill=fill), [(100, 80, 60, 60, 0)])
    assert fit.diameter == pytest.approx(120, abs=0.1)


def test_a_ring_seen_aslant_is_not_taken_for_a_curve():
    rims = [(x, y, 6 * k, 4 * k, 1.5) for x, y, _ in grid(5, 4, 40, 0) for k in (2, 1)]
    fit = ovalis.refine(plate(rims, ground=160, fill=[30, 160] * 20), rims)
    assert fit.diameter == pytest.approx(ovalis.Ellipses(rims).diameter, abs=0.1)


@pytest.mark.parametrize("quality", [None, 85])
@pytest.mark.parametrize("wall", [0.35, 0.5])
@pytest.mark.parametrize("lean", [1.5, 2.5])
def test_a_wall_is_not_taken_for_a_curve(lean, wall, quality):
    rim = discs(HOLES, (160, 160), 0, 1, 0.9, noise=0)
    floor = discs(HOLES + lean * np.array([0.6, 0.8, 0]), (160, 160), 0, 1, 0.9, noise=0)
    walled = lambda light: light + 0.8 * wall * (rim - floor).clip(0)  # noqa: E731
    picture = photograph(walled, False, 0.9, quality=quality)
    found, stated = ovalis.detect(picture), ovalis.detect(picture, gamma=1)
    assert found.diameter == pytest.approx(stated.diameter, abs=0.02)


@pytest.mark.parametrize("bright", [False, True])
@pytest.mark.parametrize("quality", [80, 90])
def test_jpeg_on_a_sharp_linear_edge_is_not_taken_for_a_curve(quality, bright):
    fit = ovalis.refine(photograph(np.asarray, bright, 0.7, quality=quality), ROUGH)
    assert fit.diameter == pytest.approx(48, abs=0.06)


def test_a_drawing_in_pure_white_and_black_is_not_taken_for_clipped():
    fit = ovalis.refine(discs(HOLES, (160, 160), 255, 0).round().astype(np.uint8), ROUGH)
    assert fit.diameter == pytest.approx(48, abs=0.03)
    assert fit.diameter_se.max() < 0.1


def test_tags_decide_where_the_edges_do_not_and_yield_where_they_do(tmp_path):
    tags = PngImagePlugin.PngInfo()
    tags.add(b"sRGB", b"\0")
    small = np.array([(80.3, 80.6, 4.0)])  # too small to show its profile
    Image.fromarray(photograph(srgb, True, 1.2, small, None)).save(
        tmp_path / "small.png", pnginfo=tags
    )
    rough = [(80.3, 80.6, 4.5, 4.5, 0)]
    untagged = ovalis.refine(np.asarray(Image.open(tmp_path / "small.png")), rough).diameter
    tagged = ovalis.refine(tmp_path / "small.png", rough).diameter
    assert abs(tagged - 8) < 0.5 * abs(untagged - 8)
    Image.fromarray(photograph(np.asarray, True)).save(tmp_path / "linear.png", pnginfo=tags)
    assert ovalis.refine(tmp_path / "linear.png", ROUGH).diameter == pytest.approx(48, abs=0.06)


def test_each_kind_of_tag_is_read(tmp_path):
    image, exif, linear = Image.new("RGB", (8, 8)), Image.Exif(), PngImagePlugin.PngInfo()
    exif.get_ifd(0x8769)[0xA001] = 1
    linear.add(b"gAMA", (100_000).to_bytes(4))
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    files = {
        "exif.jpg": ({"exif": exif}, 2.2),
        "profile.tif": ({"icc_profile": profile}, 2.2),
        "linear.png": ({"pnginfo": linear}, 1),
        "damaged.jpg": ({"icc_profile": b"not a profile"}, None),
        "plain.jpg": ({}, None),
    }
    for name, (options, gamma) in files.items():
        image.save(tmp_path / name, **options)
        assert stated_gamma(tmp_path / name) == gamma, name
