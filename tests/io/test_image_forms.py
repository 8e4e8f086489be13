"""Images as instruments and editors write them, made by tifffile and Pillow from one known scene."""

import os
import struct
import sys
from pathlib import Path, PureWindowsPath

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps, PngImagePlugin

from ovalis import OvalisError
from ovalis.io.folders import below, common_folder, find_images
from ovalis.io.images import count_pages, read_image, read_pages, write_image
from ovalis.pixels import to_8_bit
from tests.pictures import THREE_HOLES, discs, plate

GREY = plate(THREE_HOLES)
DEEP = GREY.astype(np.uint16) * 16
RGB = np.dstack([GREY, GREY // 2, GREY // 3])
COVER = discs(THREE_HOLES, ground=255, fill=0).round().astype(np.uint8)
HEIC = Path(__file__).with_name("three-holes.heic")
"""The same scene, saved on its side by libheif."""
PALETTE = np.tile(np.arange(256, dtype=np.uint16)[::-1] * 257, (3, 1))

TIFFS = {
    "planar": (np.stack([DEEP] * 3), {"photometric": "rgb", "planarconfig": "separate"}, DEEP),
    "bands": (RGB, {"photometric": "minisblack", "planarconfig": "contig"}, RGB),
    "tiled zstd": (DEEP, {"tile": (64, 64), "compression": "zstd", "predictor": True}, DEEP),
    "lzw big-endian": (DEEP, {"compression": "lzw", "byteorder": ">", "bigtiff": True}, DEEP),
    "packed 12 bits": (DEEP, {"bitspersample": 12}, DEEP),
    "white is zero": (255 - GREY, {"photometric": "miniswhite"}, GREY),
    "one bit": (GREY < 120, {"photometric": "miniswhite"}, (GREY >= 120) * 255),
    "palette": (255 - GREY, {"colormap": PALETTE}, GREY),
    "doubles": (RGB.astype(np.float64), {"photometric": "rgb"}, RGB),
    "signed": (GREY.astype(np.int16) - 99, {}, GREY - 99.0),
    "jpeg": (np.dstack([GREY] * 3), {"compression": "jpeg"}, GREY),
}


@pytest.mark.parametrize("form", TIFFS)
def test_a_tiff_gives_the_picture_that_was_saved(tmp_path, form):
    stored, options, picture = TIFFS[form]
    tifffile.imwrite(tmp_path / "a.tif", stored, **options)
    error = np.atleast_3d(read_image(tmp_path / "a.tif")) - np.atleast_3d(picture).astype(float)
    assert np.abs(error).mean() <= (1.5 if form == "jpeg" else 0)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_orientation_is_undone_as_pillow_does(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(GREY).convert("LA").save(tmp_path / "a.png", exif=exif)
    tifffile.imwrite(tmp_path / "a.tif", GREY, extratags=[(274, "H", 1, orientation)])
    upright = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "a.png")))[..., 0]
    assert np.array_equal(read_image(tmp_path / "a.png"), upright)
    assert np.array_equal(read_image(tmp_path / "a.tif"), upright)


def with_values(pixels, where, value):
    changed = pixels.copy()
    changed[where] = value
    return changed


KELVIN = (293 + GREY / 50).astype(np.float32)
MEASUREMENTS = {
    "kelvin": KELVIN,
    "offset": GREY.astype(np.uint16) + 29_000,
    "bright on an offset": 40_000 - GREY.astype(np.uint16),
    "nanometres": GREY.astype(np.uint32) + 2_000_000_000,
    "hot pixels": with_values(DEEP // 4, np.s_[10:13, 10:13], 65_535),
    "hot pixels on a rim": with_values(DEEP // 4, np.s_[80:82, 120], 65_535),
    "hot pixels in the dark": with_values(GREY // 10, np.s_[10:12, 10], 255),
    "dead column": with_values(GREY.astype(np.uint16) + 29_000, np.s_[:, 70], 0),
    "no-data pixel": with_values(KELVIN, np.s_[5, 5], -9999),
    "no-data margin": with_values(KELVIN, np.s_[:, :20], np.finfo(np.float32).min),
    "both ends": with_values(with_values(DEEP + 29_000, np.s_[:20], 0), np.s_[-9:], 65_535),
    "two no-data values": with_values(with_values(KELVIN, np.s_[:9], -9999), np.s_[-9:], -32_768),
    "NaN margin": with_values(KELVIN, np.s_[:, :20], np.nan),
    "NaN holes": with_values(KELVIN, COVER < 128, np.nan),
    "no-data holes": with_values(KELVIN, COVER < 128, -9999),
}


@pytest.mark.parametrize("form", MEASUREMENTS)
def test_measured_data_give_the_same_holes(tmp_path, find_round, form):
    tifffile.imwrite(tmp_path / "a.tif", MEASUREMENTS[form])
    found = find_round(tmp_path / "a.tif")
    assert found.params[:, :3] == pytest.approx(np.array(THREE_HOLES), abs=0.25)


def test_a_photograph_keeps_its_black_and_a_blank_frame_its_emptiness(find_round, rng):
    assert np.abs(to_8_bit(DEEP) - GREY * (255 / GREY.max())).max() < 4
    assert np.abs(to_8_bit(DEEP).astype(int) - to_8_bit(GREY)).max() <= 1
    assert find_round(rng.normal(30_000, 20, (300, 400)).astype(np.uint16)).count == 0
    assert find_round(np.full((50, 50), np.nan)).count == 0


@pytest.mark.parametrize("ink", [0, 110, 255])
@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
def test_a_silhouette_on_transparency_shows(tmp_path, find_round, ink, suffix):
    drawing = np.dstack([np.full_like(COVER, ink)] * 3 + [COVER])
    Image.fromarray(drawing).save(path := tmp_path / f"a.{suffix}", lossless=True)
    page = Image.new("RGBA", COVER.shape[::-1], "black" if ink == 255 else "white")
    viewed = np.asarray(Image.alpha_composite(page, Image.fromarray(drawing)))[..., :3]
    assert np.abs(read_image(path).astype(int) - viewed).max() <= 1
    assert find_round(drawing).params[:, :3] == pytest.approx(np.array(THREE_HOLES), abs=0.25)


def test_transparency_of_other_kinds(tmp_path):
    Image.fromarray((COVER > 127) * np.uint8(9)).save(tmp_path / "key.png", transparency=0)
    assert np.array_equal(read_image(tmp_path / "key.png"), np.where(COVER > 127, 9, 255))
    deep = np.dstack([DEEP] * 3 + [np.full_like(DEEP, 65_535)])
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(deep))
    assert np.array_equal(read_image(tmp_path / "deep.png"), deep[..., :3])
    premultiplied = np.dstack([COVER // 2, COVER])
    tifffile.imwrite(tmp_path / "a.tif", premultiplied, extrasamples=["assocalpha"])
    assert np.abs(read_image(tmp_path / "a.tif") - (COVER // 2 + 255.0 - COVER)).max() <= 2


def test_long_metadata_and_a_phones_second_picture_are_passed_over(tmp_path):
    notes = PngImagePlugin.PngInfo()
    notes.add_text("history", "x" * 2_000_000, zip=True)
    picture = Image.fromarray(GREY)
    picture.save(tmp_path / "a.png", pnginfo=notes)
    picture.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[picture.reduce(4)])
    assert (
        read_image(tmp_path / "a.png").shape == read_image(tmp_path / "a.jpg").shape == (160, 200)
    )


def write_stack(path, pages=5, **options):
    with tifffile.TiffWriter(path) as stack:
        for page in range(pages):
            stack.write(GREY[:40] // (page % 9 + 1), **options)
            stack.write(GREY[:10, :10], subfiletype=1)
    with tifffile.TiffFile(path) as stack:
        return [(page.offset, page.dataoffsets[0]) for page in stack.pages][::2]


def test_thumbnails_are_no_pages_under_any_name(tmp_path):
    write_stack(tmp_path / "stack.png", 3)
    pages = dict(read_pages(tmp_path / "stack.png"))
    assert list(pages) == [1, 2, 3] and np.array_equal(pages[3], GREY[:40] // 3)
    write_stack(tmp_path / "stack.png", 1)
    assert count_pages(tmp_path / "stack.png") == [None]


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("cut_in", [0, 1], ids=["tags", "pixels"])
def test_a_stack_that_is_cut_short_says_so(run, tmp_path, compression, cut_in):
    places = write_stack(tmp_path / "a.tif", compression=compression)
    os.truncate(tmp_path / "a.tif", places[2][cut_in] + 30)
    done = run("detect", "a.tif")
    assert done.status == 2 and "page 3" in done.err
    assert [line.split(":")[0] for line in done.out.splitlines()] == ["a.tif#1", "a.tif#2", "Total"]


def test_a_chain_of_pages_that_meets_itself_ends(tmp_path):
    places = write_stack(path := tmp_path / "a.tif", 80)
    with tifffile.TiffFile(path) as stack:
        link = stack.pages.next_page_offset
    with path.open("r+b") as file:
        file.seek(link)
        file.write(struct.pack("<I", places[70][0]))
    assert len(count_pages(path)) == 80


def test_the_work_for_a_page_does_not_grow_with_the_stack(tmp_path, monkeypatch):
    write_stack(tmp_path / "a.tif", 200)
    seeks, seek = [], tifffile.FileHandle.seek
    monkeypatch.setattr(tifffile.FileHandle, "seek", lambda *at: seeks.append(1) or seek(*at))
    assert len(list(read_pages(tmp_path / "a.tif"))) == 200
    assert len(seeks) < 200 * 60


def test_heic_is_read_or_named_with_what_to_install(run, tmp_path, find_round, monkeypatch):
    assert find_round(HEIC).params[:, :3] == pytest.approx(np.array(THREE_HOLES), abs=0.25)
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    (tmp_path / "phone.HEIC").write_bytes(HEIC.read_bytes())
    done = run("detect", ".")
    assert done.status == 2 and "phone.HEIC needs" in done.err and '".[heic]"' in done.err


def test_linked_folders_are_read_once_and_nothing_is_passed_over(tmp_path):
    for name in ("parts/day/a.png", "elsewhere/b.png", "unasked.png"):
        write_image(tmp_path / name, GREY)
    links = {"also": "day", "far": "../elsewhere", "up": "..", "share": "../unmounted"}
    for name, target in links.items():
        (tmp_path / "parts" / name).symlink_to(target)
    (tmp_path / "elsewhere/back").symlink_to(".")
    for name in ("a.CR2", "c.dng"):
        tifffile.imwrite(tmp_path / "parts/day" / name, GREY)
    assert find_images([tmp_path / "parts"])[1] == ["share", "day/a.png", "day/c.dng", "far/b.png"]
    with pytest.raises(OvalisError, match="does not read"):
        read_image(tmp_path / "parts/day/c.dng")


def test_inputs_on_two_drives():
    folders = [*map(PureWindowsPath, ["C:/line/mon", "D:/tue", "c:/Line/wed", "//nas/share/thu"])]
    assert common_folder(folders) == PureWindowsPath("C:/line")
    out = PureWindowsPath("C:/out")
    assert [below(out, name) for name in ("mon/a.png", "D:/tue/a.png", "//nas/share/a.png")] == [
        out / "mon/a.png",
        out / "D/tue/a.png",
        out / "nas/share/a.png",
    ]
