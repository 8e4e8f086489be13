"""The backbone that both networks share.

Plain 3x3 convolutions: on a CPU they train about five times faster than depthwise ones of equal
cost, and they keep their accuracy in int8.

Shapes: B images, H x W pixels, C channels.
"""

import itertools
from collections.abc import Sequence

from torch import Tensor, nn

from ovalis.pixels import MID_GREY

SPREAD = 64


def convolution(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    """A convolution with batch normalisation and ReLU."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def standardise(images: Tensor) -> Tensor:
    """(B, H, W, 3) uint8 to (B, 3, H, W) floats in which mid-grey, the padding colour, is 0."""
    return (images.permute(0, 3, 1, 2).float() - MID_GREY) / SPREAD


class Residual(nn.Module):
    """A convolution whose output is added to its input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = convolution(width, width)

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = features + self.body(features)
        return result


class Pyramid(nn.Module):
    """A backbone with a top-down path. Returns features at `finest` stride and each coarser one."""

    def __init__(
        self,
        widths: Sequence[int],
        depths: Sequence[int],
        finest: int,
        fine_width: int | None = None,
    ) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            nn.Sequential(convolution(before, width, 2), *(Residual(width) for _ in range(depth)))
            for before, width, depth in zip([3, *widths], widths, depths, strict=False)
        )
        kept = widths[finest.bit_length() - 2 :]
        self.narrow = nn.ModuleList(
            convolution(coarse, fine, size=1) for fine, coarse in itertools.pairwise(kept)
        )
        self.widths = [fine_width or kept[0], *kept[1:]]
        """Of the features that it returns."""
        self.blend = nn.ModuleList(map(convolution, kept[:-1], self.widths))

    def forward(self, features: Tensor) -> list[Tensor]:
        levels = []
        for stage in self.stages:
            features = stage(features)
            levels.append(features)
        levels = levels[-len(self.blend) - 1 :]
        for k in reversed(range(len(self.blend))):
            context = nn.functional.interpolate(self.narrow[k](levels[k + 1]), scale_factor=2.0)
            levels[k] = self.blend[k](levels[k] + context)
        return levels
