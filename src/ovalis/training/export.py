"""From torch to the files of a model folder, and back."""

import copy
import logging
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from ovalis.arrays import Array
from ovalis.detectors.card import WEIGHTS_FILE
from ovalis.errors import OvalisError
from ovalis.io.files import read_arrays
from ovalis.pixels import MID_GREY, to_rgba
from ovalis.training.backbone import SPREAD, standardise
from ovalis.training.onnx_graph import streamline

_STANDARD = "standardised"


class _ForExport(nn.Module):
    """Gives channels-last maps, and takes a fourth, unused channel.

    onnxruntime's fast int8 convolution needs a multiple of four; the first layer is five times
    slower without it.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = copy.deepcopy(network)
        first = next(layer for layer in self.network.modules() if isinstance(layer, nn.Conv2d))
        first.weight = nn.Parameter(nn.functional.pad(first.weight, (0, 0, 0, 0, 0, 1)))

    def forward(self, image: Tensor) -> list[Tensor]:
        return [output.permute(0, 2, 3, 1) for output in self.network(image)]


def export_image_network(network: nn.Module, path: Path, examples: Sequence[Array]) -> None:
    """Write a network as int8 ONNX from (1, H, W, 4) uint8 to maps. `examples` set the ranges."""
    inputs = [standardise(torch.from_numpy(to_rgba(example)[None])) for example in examples]
    export_onnx(
        _ForExport(network), path, {_STANDARD: inputs[0]}, {_STANDARD: {2: "height", 3: "width"}}
    )
    _quantise(path, ({_STANDARD: values.numpy()} for values in inputs))
    streamline(model := onnx.load(path))
    onnx.save(model, path)


def export_onnx(
    module: nn.Module,
    path: Path,
    inputs: Mapping[str, Tensor],
    free_axes: Mapping[str, Mapping[int, str]],
) -> None:
    """Write a module as float ONNX. `free_axes` names the axes of each input whose size may vary."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but ten times faster
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            dynamic_axes=free_axes,
            opset_version=17,
            dynamo=False,
        )


def save_weights(network: nn.Module, folder: Path, name: str = WEIGHTS_FILE) -> None:
    """Keep the float weights beside the ONNX file, for training to go on from."""
    arrays: dict[str, Any] = {
        key: (value.half() if value.ndim > 1 else value).contiguous().numpy()
        for key, value in network.state_dict().items()
    }
    np.savez_compressed(folder / name, **arrays)


def load_weights(folder: Path, name: str = WEIGHTS_FILE) -> dict[str, Tensor]:
    """The float weights of the model in a folder."""
    arrays = read_arrays(folder / name)
    return {key: torch.from_numpy(values) for key, values in arrays.items()}


def restore(network: nn.Module, weights: Mapping[str, Tensor], folder: Path) -> None:
    """Put weights into a network, or say that the folder that they came from is damaged."""
    try:
        network.load_state_dict(weights)
    except RuntimeError:
        raise OvalisError(
            f"The weights in {folder} do not fit the model that they lie in"
        ) from None


class _Feeds:
    def __init__(self, feeds: Iterable[dict[str, Array]]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def _quantise(path: Path, feeds: Iterable[dict[str, Array]]) -> None:
    graph = onnx.load(path).graph
    convolutions = [node for node in graph.node if node.op_type == "Conv"]
    # The last layer's outputs stay float: 256 levels are too few for a position or a score.
    to_outputs = {node.input[0] for node in graph.node if node.op_type == "Transpose"}
    last = [node.name for node in convolutions if node.output[0] in to_outputs]
    as_pixels = {
        "scale": np.array(1 / SPREAD, np.float32),
        "zero_point": np.array(MID_GREY, np.uint8),
    }
    with _quiet_root_logger():  # it advises a pre-processing step that this graph does not need
        quantization.quantize_static(
            path,
            path,
            _Feeds(feeds),
            op_types_to_quantize=["Conv", "Relu", "Add", "Resize", "MaxPool"],
            nodes_to_exclude=last,
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # 7-bit weights cannot overflow on processors without VNNI
            extra_options={"TensorQuantOverrides": {_STANDARD: [as_pixels]}},
        )


@contextmanager
def _quiet_root_logger() -> Iterator[None]:
    """Drop what is logged straight to the root logger, and leave the host's settings as they were."""
    root, handler, only_ours = logging.getLogger(), logging.NullHandler(), logging.Filter("ovalis")
    root.addHandler(handler)  # or else `logging.warning` would install one
    root.addFilter(only_ours)
    try:
        yield
    finally:
        root.removeFilter(only_ours)
        root.removeHandler(handler)
