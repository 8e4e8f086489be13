"""Rewrites of a quantised ONNX graph that onnxruntime runs faster.

Shapes: H x W pixels, C channels, O output channels.
"""

from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from ovalis.arrays import Array

IMAGE = "image"
_RUNTIME_DOMAIN = "com.microsoft"  # of the operators that onnxruntime adds to the standard
_CHANNELS_FIRST, _CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)
_LARGEST_WEIGHT = 63  # 7-bit weights cannot overflow on processors without VNNI


def streamline(model: onnx.ModelProto) -> None:
    """Make a network from standardised RGBA to channels-last maps take (1, H, W, 4) uint8 pixels."""
    graph = _Graph(model.graph)
    _take_pixels_directly(graph)
    _group_columns(graph)
    for node in graph.nodes("Resize"):
        _enlarge_by_copying(graph, node)
    for output in model.graph.output:
        _multiply_output(graph, graph.maker(output.name))
    graph.drop_unused()
    model.opset_import.append(helper.make_opsetid(_RUNTIME_DOMAIN, 1))


class _Graph:
    """Finds and replaces the nodes and the stored arrays of a graph."""

    def __init__(self, proto: GraphProto) -> None:
        self.proto, self._names = proto, 0

    def nodes(self, operator: str) -> list[NodeProto]:
        return [node for node in self.proto.node if node.op_type == operator]

    def maker(self, name: str) -> NodeProto:
        maker: NodeProto = next(node for node in self.proto.node if name in node.output)
        return maker

    def readers(self, node: NodeProto) -> list[NodeProto]:
        return [other for other in self.proto.node if node.output[0] in other.input]

    def array(self, name: str) -> Array:
        return numpy_helper.to_array(next(t for t in self.proto.initializer if t.name == name))

    def store(self, values: Array) -> str:
        self.proto.initializer.append(numpy_helper.from_array(values, name := self._new_name()))
        return name

    def add(self, before: NodeProto, operator: str, *inputs: str, **attributes: Any) -> str:
        """Insert a node, and give the name of its output."""
        node = helper.make_node(operator, inputs, [self._new_name()], **attributes)
        self.proto.node.insert(list(self.proto.node).index(before), node)
        return str(node.output[0])

    def hand_over(self, node: NodeProto, name: str) -> None:
        """What was read from a node now comes from the maker of another name."""
        self.maker(name).output[0], node.output[0] = node.output[0], self._new_name()

    def drop_unused(self) -> None:
        needed = {output.name for output in self.proto.output}
        for place in reversed(range(len(self.proto.node))):
            if needed.isdisjoint(self.proto.node[place].output):
                del self.proto.node[place]
            else:
                needed.update(self.proto.node[place].input)
        for tensor in [t for t in self.proto.initializer if t.name not in needed]:
            self.proto.initializer.remove(tensor)
        del self.proto.value_info[:]

    def _new_name(self) -> str:
        self._names += 1
        return f"streamlined_{self._names}"


def _take_pixels_directly(graph: _Graph) -> None:
    """Standardising and then quantising gives the pixels back, so do neither."""
    first = next(node for node in graph.proto.node if graph.proto.input[0].name in node.input)
    graph.hand_over(first, graph.add(first, "Transpose", IMAGE, perm=_CHANNELS_FIRST))
    image = helper.make_tensor_value_info(IMAGE, TensorProto.UINT8, (1, "height", "width", 4))
    graph.proto.input[0].CopyFrom(image)


def _group_columns(graph: _Graph) -> None:
    """Let the first two layers, which halve the picture, read neighbouring columns as channels.

    With so few channels their time goes into fetching pixels. Grouping moves no memory.
    """
    first, second = graph.nodes("Conv")[:2]
    for layer in (first, second):
        settings = {each.name: list(each.ints) for each in layer.attribute}
        if (settings["strides"], settings["pads"]) != ([2, 2], [1, 1, 1, 1]):
            return
    turn = next(node for node in graph.proto.node if IMAGE in node.input)
    turn.input[0] = graph.add(turn, "Reshape", IMAGE, graph.store(np.array([1, 0, -1, 16])))
    _read_groups(graph, first, 4)
    _read_groups(graph, second, 2)


def _read_groups(graph: _Graph, layer: NodeProto, group: int) -> None:
    """Turn a 3x3 layer of stride 2 into one from `group` columns at a time to half as many."""
    weights, bias = (graph.maker(name) for name in layer.input[1:])
    kernel = graph.array(weights.input[0]).transpose(0, 2, 3, 1)  # (O, 3, 3, C)
    outputs, _, _, channels = kernel.shape
    # Each new kernel spans its own group and the one before it.
    wide = np.zeros((group // 2, outputs, 3, 2 * group, channels), kernel.dtype)
    for column in range(group // 2):
        start = group + 2 * column - 1
        wide[column, :, :, start : start + 3] = kernel
    for node in (weights, bias):
        node.input[:] = [graph.store(np.tile(graph.array(n), group // 2)) for n in node.input]
    weights.input[0] = graph.store(wide.reshape(-1, 3, 2, group * channels).transpose(0, 3, 1, 2))
    shape = {"kernel_shape": (3, 2), "strides": (2, 1), "pads": (1, 1, 1, 0)}
    del layer.attribute[:]
    layer.attribute.extend(helper.make_attribute(*item) for item in shape.items())


def _enlarge_by_copying(graph: _Graph, resize: NodeProto) -> None:
    """Double a map by copying whole pixels and whole rows, where Resize copies single bytes."""
    (quantise,) = graph.readers(resize)
    small = graph.maker(resize.input[0]).input[0]
    pixels = graph.add(resize, "Transpose", small, perm=_CHANNELS_LAST)
    wide = graph.add(resize, "Concat", pixels, pixels, axis=3)
    two_rows = graph.add(resize, "Concat", wide, wide, axis=2)
    sides = graph.add(
        resize, "Mul", graph.add(resize, "Shape", pixels), graph.store(np.array([1, 2, 2, 1]))
    )
    large = graph.add(resize, "Reshape", two_rows, sides)
    graph.hand_over(quantise, graph.add(resize, "Transpose", large, perm=_CHANNELS_FIRST))


def _multiply_output(graph: _Graph, last: NodeProto) -> None:
    """A float 1x1 output layer as a product of integers, whose result stays float."""
    layer = graph.maker(last.input[0])
    if layer.op_type != "Conv":
        return
    features, scale, zero = graph.maker(layer.input[0]).input
    matrix = graph.array(layer.input[1])[:, :, 0, 0].T
    step = (np.abs(matrix).max(axis=0) / _LARGEST_WEIGHT).clip(1e-12)
    weights = graph.store((matrix / step).round().astype(np.int8))
    pixels = graph.add(layer, "Transpose", features, perm=_CHANNELS_LAST)
    inputs = pixels, weights, scale, graph.store(step), zero, "", layer.input[2]
    graph.hand_over(last, graph.add(layer, "MatMulIntegerToFloat", *inputs, domain=_RUNTIME_DOMAIN))
