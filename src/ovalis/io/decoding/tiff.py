"""TIFF, by tifffile."""

import itertools
import struct
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from tifffile import EXTRASAMPLE, FILETYPE, PHOTOMETRIC, TiffFile, TiffPage

from ovalis.arrays import Array
from ovalis.io.decoding.pages import (
    ORIENTATION_TAG,
    UnfitImageError,
    check_size,
    upright,
)
from ovalis.io.decoding.pillow import from_pillow

_NOT_A_PAGE = FILETYPE.REDUCEDIMAGE | FILETYPE.MASK
"""Thumbnails, the levels of a pyramid, and transparency masks."""
_PLAIN = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)
_JPEG = 7  # the compression, whose decoder gives RGB for YCbCr
_MOST_CHANNELS = 5  # CMYK and alpha
_MOST_DAMAGED_IN_A_ROW = 100  # a chain of damaged pages may be a loop
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


@dataclass(frozen=True)
class _Place:
    """Where a page's tags are, so that it can be read without walking past those before it."""

    index: int
    offset: int | None
    """None if they are damaged, or if the file breaks off here."""


class TiffPages:
    """The full-size pages of a TIFF. If the file breaks off, one damaged page stands for the rest."""

    def __init__(self, file: BinaryIO) -> None:
        with _open(file) as tiff:
            self._places = _list_pages(tiff)
        self.count = len(self._places)

    def decode(self, file: BinaryIO, index: int) -> Array:
        """One page, in the colours that a viewer shows."""
        place = self._places[index]
        if place.offset is None and index == self.count - 1:
            raise UnfitImageError(
                f"is not a readable image from page {index + 1} on: it breaks off"
            )
        if place.offset is None:
            raise ValueError("the tags are damaged")
        with _open(file) as tiff:
            tiff.filehandle.seek(place.offset)
            page = TiffPage(tiff, index=place.index)
            _check(page, tiff.filehandle.size)
            is_jpeg = page.photometric == PHOTOMETRIC.YCBCR and page.compression == _JPEG
            if page.photometric in _PLAIN or is_jpeg:
                return upright(_colours(page), page.tags.valueof(ORIENTATION_TAG))
        return _converted_by_pillow(file, place.index)


def last_page_state(file: BinaryIO) -> tuple[int, bool]:
    """Where its link to a next page is, and whether it lacks strips or the values of tags.

    Decoding passes over such gaps, which a writer leaves until its last step.
    """
    with _open(file) as tiff:
        page = tiff.pages.get(len(tiff.pages) - 1).aspage()
        tiff.filehandle.seek(page.offset)
        (tags,) = struct.unpack(tiff.tiff.tagnoformat, tiff.filehandle.read(tiff.tiff.tagnosize))
        is_unfinished = len(page.tags) < tags or not all(page.databytecounts)
        return tiff.pages.next_page_offset or 0, is_unfinished


def _open(file: BinaryIO) -> TiffFile:
    file.seek(0)
    # For these microscopes' files, tifffile would load every page on each opening.
    return TiffFile(file, is_lsm=False, is_ndpi=False, is_scanimage=False)


def _list_pages(tiff: TiffFile) -> list[_Place]:
    places: list[_Place] = []
    seen, last_sound = set(), 0
    for index in itertools.count():
        try:
            page = tiff.pages.get(index).aspage()
        except IndexError:
            break
        except Exception:  # damaged tags raise errors of many kinds
            places.append(_Place(index, None))
            if index - last_sound > _MOST_DAMAGED_IN_A_ROW:
                break
            continue
        last_sound = index
        if page.offset in seen:  # the chain of pages has met itself
            return places
        seen.add(page.offset)
        if not page.subfiletype & _NOT_A_PAGE:
            places.append(_Place(index, page.offset))
    if not places and seen and not tiff.pages.first.subifds:  # a level that was saved alone
        return [_Place(0, tiff.pages.first.offset)]
    promised = (tiff.imagej_metadata or {}).get("images", 0)
    if _links_onward(tiff) or index < promised:
        places = [place for place in places if place.index <= last_sound] + [_Place(index, None)]
    return places


def _links_onward(tiff: TiffFile) -> bool:
    """Whether the last page that can be read says that another follows it."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    return tiff.filehandle.read(tiff.tiff.offsetsize) != struct.pack(tiff.tiff.offsetformat, 0)


def _check(page: TiffPage, file_size: int) -> None:
    check_size(page.imagewidth, page.imagelength)
    check_size(page.tilewidth, page.tilelength * page.tiledepth)
    if page.imagedepth > 1 or page.samplesperpixel > _MOST_CHANNELS:
        layers = max(page.imagedepth, page.samplesperpixel)
        raise UnfitImageError(f"has {layers} layers in one page. Save each as a page of its own.")
    # tifffile would fill in what is missing with zeros.
    ends = [sum(span) for span in zip(page.dataoffsets, page.databytecounts, strict=True)]
    if len(ends) < np.prod(page.chunked) or (page.compression != 1 and max(ends) > file_size):
        raise ValueError("the pixels are cut short")


def _colours(page: TiffPage) -> Array:
    """(H, W, C): grey or RGB, and then alpha if the page has it."""
    stored = page.asarray(squeeze=False, maxworkers=1)  # planes, depth, H, W, samples
    samples = np.moveaxis(stored[:, 0], 0, -1).reshape(page.imagelength, page.imagewidth, -1)
    if page.photometric == PHOTOMETRIC.PALETTE:
        return _palette(page)[samples[..., 0].astype(np.uint16)]
    if samples.dtype.kind in "bu" and samples.itemsize == 1:
        samples = samples.astype(np.uint8) * np.uint8(255 // (2 ** np.max(page.bitspersample) - 1))
    has_alpha = bool(page.extrasamples) and page.extrasamples[-1] in _ALPHAS
    # Geographic tools store red, green and blue as three bands of grey.
    colours = samples[..., : 3 if samples.shape[2] - has_alpha >= 3 else 1]
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        colours = _white(page, colours) - colours
    if not has_alpha:
        return colours
    alpha = samples[..., -1:]
    if page.extrasamples[-1] == EXTRASAMPLE.ASSOCALPHA and alpha.any():  # premultiplied
        opacity = np.where(alpha > 0, alpha.astype(np.float32) / alpha.max(), 1)
        colours = np.minimum(colours / opacity, _white(page, colours)).astype(samples.dtype)
    return np.dstack([colours, alpha])


def _palette(page: TiffPage) -> Array:
    """(N, 3) in 8 bits. Some programs store it so, and not in the 16 that the format asks for."""
    table = np.asarray(page.colormap).T
    return np.asarray(table >> 8 if table.max() > 255 else table, np.uint8)


def _white(page: TiffPage, colours: Array) -> Any:
    if colours.dtype.kind != "u":
        return np.nanmax(colours)
    return colours.dtype.type(2 ** max(8, int(np.max(page.bitspersample))) - 1)


def _converted_by_pillow(file: BinaryIO, index: int) -> Array:
    """CMYK, Lab and the other colour spaces, which tifffile leaves as they are."""
    from PIL.TiffImagePlugin import TiffImageFile

    file.seek(0)
    image = TiffImageFile(file)
    image.seek(index)
    return from_pillow(image)
