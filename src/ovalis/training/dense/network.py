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
        finest = layout.heads[0].stride
        self.pyramid = Pyramid(layout.widths, layout.depths, finest, layout.fine_width)
        self.head_levels = [(head.stride // finest).bit_length() - 1 for head in layout.heads]
        self.heads = nn.ModuleList()
        for head, level in zip(layout.heads, self.head_levels, strict=True):
            output = nn.Conv2d(self.pyramid.widths[level], len(head.radii) * self.channels, 1)
            assert output.bias is not None
            with torch.no_grad():
                output.weight.mul_(0.1)
                output.bias.zero_()[:: self.channels] = _PRIOR_LOGIT
            self.heads.append(output)

    def forward(self, images: Tensor) -> list[Tensor]:
        levels = self.pyramid(images)
        return [head(levels[k]) for head, k in zip(self.heads, self.head_levels, strict=True)]
