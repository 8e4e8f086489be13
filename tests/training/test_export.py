import numpy as np
import pytest
import torch

from ovalis.detectors.dense.layout import Head, Layout
from ovalis.detectors.runtime import Network
from ovalis.pixels import to_rgba
from ovalis.training.backbone import standardise
from ovalis.training.dense.network import DenseNetwork
from ovalis.training.export import export_image_network


@pytest.mark.parametrize("depths", [(0, 1, 1), (1, 0, 1)])
def test_the_exported_network_gives_what_torch_gives(tmp_path, depths):
    torch.manual_seed(0)
    heads = Head(stride=4, radii=(3, 4)), Head(stride=8, radii=(9,))
    network = DenseNetwork(Layout(widths=(16, 32, 32), depths=depths, heads=heads, band=1.2), 1)
    pictures = np.random.default_rng(0).integers(0, 256, (8, 40, 72, 3), np.uint8)
    with torch.no_grad():
        for _ in range(30):  # batch normalisation learns the ranges
            network(standardise(torch.from_numpy(pictures)))
        wanted = network.eval()(standardise(torch.from_numpy(pictures[:1])))

    export_image_network(network, tmp_path / "network.onnx", list(pictures))
    outputs = Network(tmp_path / "network.onnx", 1)(to_rgba(pictures[0])[None])

    for output, maps in zip(outputs, wanted, strict=True):
        exact = maps.permute(0, 2, 3, 1).numpy()
        assert (np.abs(output - exact).mean(axis=(1, 2)) < 0.1 * exact.std(axis=(1, 2))).all()
