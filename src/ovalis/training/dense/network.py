"""The one-stage network. Shapes: B images, H x W pixels, C channels a slot."""

import torch
from torch import Tensor, nn

from ovalis.detectors.dense.layout import Layout, slot_channels
from ovalis.training.backbone import Pyramid

_PRIOR_LOGIT = -4.5  # an untrained slot scores 0.01, so that the many empty ones start nearly right


class DenseNetwork(nn.Module):
    """(B, 3, H, W) standardised images to one (B, slots x C, H / stride, W / stride) map a head."""

    def __init__(self, layout: Layout, classes: int) -> None:
        super().__init__()
        self.layout, self.channels = layout, slot_channels(classes)
        self.pyramid = Pyramid(layout.widths, layout.depths, layout.heads[0].stride)
        self.heads = nn.ModuleList()
        for head in layout.heads:
            width = layout.widths[head.stride.bit_length() - 2]
            output = nn.Conv2d(width, len(head.radii) * self.channels, 1)
            assert output.bias is not None
            with torch.no_grad():
                output.weight.mul_(0.1)
                output.bias.zero_()[:: self.channels] = _PRIOR_LOGIT
            self.heads.append(output)

    def forward(self, images: Tensor) -> list[Tensor]:
        levels = self.pyramid(images)
        finest = self.layout.heads[0].stride
        return [
            output(levels[(head.stride // finest).bit_length() - 1])
            for head, output in zip(self.layout.heads, self.heads, strict=True)
        ]
