"""Holding any number of training images in bounded memory."""

import tempfile
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple, overload

import numpy as np

from ovalis.training.samples import Sample

_IN_MEMORY_BYTES = 256_000_000


class _OnDisk(NamedTuple):
    offset: int
    shape: tuple[int, ...]


class SampleStore(Sequence[Sample]):
    """Samples whose pixels, beyond the first 256 MB, lie in a temporary file under `folder`.

    Such a sample is mapped each time it is taken, so a crop reads only the rows that it needs.
    """

    def __init__(self, samples: Iterable[Sample], folder: Path | None = None) -> None:
        self._folder = folder
        self._file: IO[bytes] | None = None
        self._entries: list[tuple[Sample, _OnDisk | None]] = []
        total = 0
        for sample in samples:
            total += sample.pixels.nbytes
            self._entries.append((sample, None) if total <= _IN_MEMORY_BYTES else self._put(sample))

    def __len__(self) -> int:
        return len(self._entries)

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> list[Sample]: ...
    def __getitem__(self, index: int | slice) -> Sample | list[Sample]:
        if isinstance(index, slice):
            return [self[k] for k in range(len(self))[index]]
        sample, place = self._entries[index]
        if place is None or self._file is None:
            return sample
        return replace(sample, pixels=np.memmap(self._file, np.uint8, "r", *place))

    def _put(self, sample: Sample) -> tuple[Sample, _OnDisk]:
        if self._file is None:
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        place = _OnDisk(self._file.tell(), sample.pixels.shape)
        self._file.write(np.ascontiguousarray(sample.pixels).data)
        self._file.flush()
        return replace(sample, pixels=np.empty((0, 0, 3), np.uint8)), place
