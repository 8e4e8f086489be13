import struct
import zlib
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from PIL import Image

from ovalis import OvalisError
from ovalis.io.folders import find_images
from ovalis.io.images import (
    count_pages,
    decode_image,
    encode_image,
    read_image,
    read_pages,
    write_image,
)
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


def png_claiming(side):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(10**6)))


def patched(suffix, marker, skip, layout, *values):
    """A real file in which the size, `skip` bytes after a marker, is overwritten."""
    data = bytearray(encode_image(GREY, suffix))
    struct.pack_into(layout, data, data.index(marker) + skip, *values)
    return bytes(data)


def tiff_of(sides, order="<", big=False):
    """A TIFF of square pages, each with pixels enough for a side of 4."""
    count, link = ("Q", "Q") if big else ("H", "I")
    data = {"<": b"II", ">": b"MM"}[order]
    data += struct.pack(order + "HHH", 43, 8, 0) if big else struct.pack(order + "H", 42)
    for side in sides:
        pixels_at = len(data) + struct.calcsize(link)
        data += struct.pack(order + link, pixels_at + 16) + bytes(range(16))
        tags = {256: side, 257: side, 258: 8, 262: 1, 273: pixels_at, 279: 16}
        data += struct.pack(order + count, len(tags))
        for number, value in tags.items():
            data += struct.pack(f"{order}HH{link}I" + "4x" * big, number, 4, 1, value)
    return data + struct.pack(order + link, 0)


BOMBS = {
    "png": png_claiming(16_000),
    "jpeg": patched(".jpg", b"\xff\xc0", 5, ">HH", 16_000, 16_000),
    "bmp": patched(".bmp", b"BM", 18, "<ii", 16_000, 16_000),
    "webp": patched(".webp", b"VP8L", 9, "<I", 15_999 | 15_999 << 14),
    "pgm": b"P5\n16000 16000\n255\n" + bytes(100),
    "tiff": tiff_of([16_000]),
    "big-endian BigTIFF": tiff_of([16_000], ">", big=True),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_a_decompression_bomb_is_refused_by_its_header(kind, monkeypatch):
    monkeypatch.setattr(cv2, "imdecode", Mock(side_effect=AssertionError("it was decoded")))
    with pytest.raises(OvalisError, match="250 megapixels"):
        decode_image(BOMBS[kind])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("big", [False, True])
def test_each_page_is_held_to_the_limit(tmp_path, order, big):
    (path := tmp_path / "stack").write_bytes(tiff_of([4, 16_000, 4], order, big))
    assert count_pages(path) == [1, 2, 3]
    assert read_image(path, 1).ravel().tolist() == list(range(16))
    with pytest.raises(OvalisError, match="250 megapixels"):
        read_image(path, 2)
    with pytest.raises(OvalisError, match="at page 4"):
        read_image(path, 4)


def test_a_jpeg_is_sized_by_its_frame_and_not_by_its_thumbnail():
    thumbnail = encode_image(GREY[:8, :8], ".jpg")
    segment = b"\xff\xe1" + struct.pack(">H", len(thumbnail) + 2) + thumbnail
    with pytest.raises(OvalisError, match="250 megapixels"):
        decode_image(b"\xff\xd8" + segment + b"stray\xff" + BOMBS["jpeg"][2:])


def test_pillows_own_limit_is_neither_applied_nor_changed(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    for suffix in (".jpg", ".bmp", ".webp", ".pgm"):
        assert decode_image(encode_image(GREY, suffix)).shape[:2] == GREY.shape
    assert Image.MAX_IMAGE_PIXELS == 100


@pytest.mark.parametrize("suffix", ["gif", "webp", "png"])
def test_an_animation_has_as_many_pages_as_were_saved(tmp_path, suffix):
    first, *rest = (Image.fromarray(np.roll(GREY, 9 * k)) for k in range(3))
    first.save(
        path := tmp_path / f"moving.{suffix}", save_all=True, append_images=rest, lossless=True
    )
    pages = dict(read_pages(path))
    assert list(pages) == [1, 2, 3]
    assert np.array_equal(np.atleast_3d(pages[3])[..., 0], np.roll(GREY, 18))
