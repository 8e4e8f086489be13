import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from ovalis import OvalisError
from ovalis.io.folders import find_images
from ovalis.io.images import decode_image, encode_image, read_pages, write_image
from tests.pictures import THREE_HOLES, plate

GREY = plate(THREE_HOLES)
CENTRES = np.array(THREE_HOLES)[:, :2]


def _turned_with_exif(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(path, exif=exif, quality=95)


FORMS = {
    **{
        f"grey.{suffix}": lambda p: Image.fromarray(GREY).save(p)
        for suffix in ("PNG", "Jpg", "tif", "bmp", "webp", "pgm")
    },
    **{
        name: lambda p: Image.fromarray(GREY).convert(p.stem).save(p)
        for name in ("RGB.png", "RGBA.png", "LA.png", "P.png", "CMYK.jpg", "CMYK.tif", "RGBA.tif")
    },
    **{
        f"{bits}.{suffix}": lambda p: Image.fromarray(
            GREY.astype(np.uint16) << (int(p.stem) - 8)
        ).save(p)
        for bits in (10, 12, 16)
        for suffix in ("png", "tif")
    },
    "float.tiff": lambda p: Image.fromarray(GREY / np.float32(255)).save(p),
    "signed.tiff": lambda p: Image.fromarray(GREY.astype(np.float32) - 1000).save(p),
    "exif.jpg": _turned_with_exif,
    "дет аль #1 100%.png": lambda p: Image.fromarray(GREY).save(p),
    "no suffix": lambda p: Image.fromarray(GREY).save(p, "PNG"),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_scene_gives_the_same_holes(tmp_path, find_round, name):
    FORMS[name](tmp_path / name)
    assert find_images([tmp_path])[1] == [name]
    for image in (tmp_path / name, Image.open(tmp_path / name)):
        assert find_round(image).params[:, :2] == pytest.approx(CENTRES, abs=0.1)


def test_arrays_of_any_layout(find_round):
    rgb = np.dstack([GREY] * 3)
    for image in (
        GREY[..., None],
        rgb[..., ::-1],
        np.asfortranarray(GREY),
        GREY / 255,
        GREY.astype(int),
        GREY > 120,
    ):
        assert find_round(image).count == 3


@pytest.mark.parametrize("image", [np.zeros(5), np.zeros((0, 5)), np.zeros((3, 40, 50)), None])
def test_what_is_no_image_is_refused(find_round, image):
    with pytest.raises(OvalisError, match="shape"):
        find_round(image)


def test_each_page_is_an_image_and_none_is_dropped_silently(tmp_path, find_round):
    path = tmp_path / "stack.tif"
    cv2.imwritemulti(str(path), [GREY, GREY[::-1], GREY[:50]])
    assert [(page, pixels.shape[0]) for page, pixels in read_pages(path)] == [
        (1, 160),
        (2, 160),
        (3, 50),
    ]
    with pytest.raises(OvalisError, match="several pages"):
        find_round(path)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".bmp"])
def test_a_truncated_file_is_refused(suffix):
    data = encode_image(GREY, suffix)
    for length in (0, 20, len(data) // 2):
        with pytest.raises(OvalisError, match="not a readable image"):
            decode_image(data[:length])


def test_writing_never_drops_bits(tmp_path):
    with pytest.raises(OvalisError, match="cannot hold uint16"):
        write_image(tmp_path / "deep.jpg", GREY.astype(np.uint16))
    assert not list(tmp_path.iterdir())


def test_a_decompression_bomb_is_refused_by_its_header(tmp_path):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 30_000, 30_000, 8, 0, 0, 0, 0))
    (tmp_path / "bomb.png").write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + header
        + chunk(b"IDAT", zlib.compress(bytes(10**6)))
        + chunk(b"IEND", b"")
    )
    done = subprocess.run(
        [sys.executable, "-m", "ovalis", "detect", tmp_path], capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "250 megapixels" in done.stderr
