"""Detection options for a whole run: files are read once, and examples are looked at once."""

import os
from collections.abc import Mapping
from typing import Any

from ovalis.batch.model import Model
from ovalis.detectors.examples import Examples, place_of
from ovalis.errors import OvalisError
from ovalis.gauging.regions import as_regions
from ovalis.io.frames import Frame, FrameFeed, Frames


def prepare_options(options: Mapping[str, Any], frames: FrameFeed, model: Model) -> dict[str, Any]:
    """The keyword arguments of `Detector.__call__`, in the form that is sent to the workers."""
    prepared, like = dict(options), options.get("like")
    if options.get("region") is not None:
        prepared["region"] = as_regions(options["region"])
    if isinstance(like, str | os.PathLike):
        from ovalis.io.examples import read_examples  # the label readers would slow every start

        prepared["like"] = model.load(1).labelled_examples(read_examples(like, frames))
    elif like is not None and not isinstance(like, Examples):
        if not isinstance(frames, Frames):
            raise OvalisError(
                "Live input has no first image for --like X,Y. Mark the examples in a saved "
                "picture, and give that label file."
            )
        first = next(iter(frames))
        traits = model.load(1).examples(first.read(), like).traits
        prepared["like"] = Examples(traits, {place_of(first.root / first.file, first.page): like})
    if frames.live and like is not None:  # a name may come again with another picture
        prepared["like"] = Examples(prepared["like"].traits)
    return prepared


def options_for(frame: Frame, prepared: Mapping[str, Any]) -> Mapping[str, Any]:
    """The options for one frame, which uses its own examples if it has any."""
    if (like := prepared.get("like")) is None:
        return prepared
    return {**prepared, "like": like.for_file(frame.root / frame.file, frame.page)}
