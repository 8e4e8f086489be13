"""The two-stage network (Pan et al. 2021, Figure 4).

Shapes: B images, C channels, H x W cells, R regions an image, K classes.
"""

from typing import Any

import torch
from torch import Tensor, nn

from ovalis.detectors.rcnn.proposals import (
    ANCHOR_CHANNELS,
    ANCHOR_RADII,
    STRIDE,
    RcnnSettings,
    apply_offsets,
    pooling_frame,
)
from ovalis.errors import OvalisError
from ovalis.training.backbone import Pyramid
from ovalis.training.recipes import KNOT_LAYOUT

POOLED = 7  # bins on a side of a pooled region, as in Faster R-CNN
_OFFSET_SCALE = 0.2  # on the head's offsets, so that outputs near 1 are small corrections
_OUTPUT_STD = 0.005  # of the first output weights, so that training starts from the anchors
_WIDEST_HEAD = 512  # units
_USUAL_SEMI_AXIS = 12  # px; centres the log sizes that the head is given
_VGG_POOLINGS = 3  # which give stride 8


class LightBackbone(Pyramid):
    """The backbone of the one-stage knot detector, whose weights it can start from."""

    def __init__(self) -> None:
        super().__init__(KNOT_LAYOUT.widths, KNOT_LAYOUT.depths, STRIDE)


class TimmBackbone(nn.Module):
    """Any of timm's convolutional networks, giving features at stride 8."""

    def __init__(self, name: str, pretrained: bool) -> None:
        import timm

        super().__init__()
        try:
            self.body: Any = timm.create_model(name, pretrained=pretrained, features_only=True)
            strides = self.body.feature_info.reduction()
            self.levels = [strides.index(STRIDE), strides.index(2 * STRIDE)]
        except (OSError, RuntimeError, ValueError) as error:
            raise OvalisError(f"Cannot make the backbone '{name}': {error}") from None
        if name.startswith("vgg"):  # as in the original GPN: every convolution, three poolings
            pools = [key for key, layer in self.body.items() if isinstance(layer, nn.MaxPool2d)]
            for key in pools[_VGG_POOLINGS:]:
                self.body[key] = nn.Identity()
            self.levels = self.levels[1:]
        self.channels = sum(self.body.feature_info.channels()[k] for k in self.levels)

    def forward(self, images: Tensor) -> list[Tensor]:
        """One (B, C, H, W) map: the features at stride 8, joined by enlarged ones from stride 16."""
        maps = self.body(images)
        fine, *coarse = (maps[k] for k in self.levels)
        return [
            torch.cat([fine, nn.functional.interpolate(coarse[0], scale_factor=2.0)], 1)
            if coarse
            else fine
        ]


class ProposalNetwork(nn.Module):
    """Images to (B, C, H, W) features and (B, anchors x 6, H, W) scores and offsets."""

    def __init__(self, backbone: str, pretrained: bool) -> None:
        super().__init__()
        self.backbone: nn.Module
        if backbone == "light":
            self.backbone, self.channels = LightBackbone(), KNOT_LAYOUT.widths[2]
        else:
            self.backbone = TimmBackbone(backbone, pretrained)
            self.channels = self.backbone.channels
        self.hidden = nn.Conv2d(self.channels, self.channels, 3, padding=1)
        self.output = nn.Conv2d(self.channels, len(ANCHOR_RADII) * ANCHOR_CHANNELS, 1)
        nn.init.normal_(self.output.weight, std=_OUTPUT_STD)

    def forward(self, images: Tensor) -> list[Tensor]:
        """The features, and each anchor's score and offsets."""
        features = self.backbone(images)[0]
        return [features, self.output(self.hidden(features).relu())]


def pool_regions(features: Tensor, proposals: Tensor, oriented: bool) -> Tensor:
    """RoIAlign with one sample a bin: (B, C, H, W) and (B, R, 5) to (B, R, C x 49)."""
    wide, tall, cos, sin = (part[..., None] for part in pooling_frame(proposals, oriented, torch))
    bins = (torch.arange(POOLED, device=features.device) + 0.5) * 2 / POOLED - 1
    u, v = bins.repeat(POOLED) * wide, bins[:, None].repeat(1, POOLED).flatten() * tall
    x = (proposals[..., 0:1] + u * cos - v * sin + 0.5) / (STRIDE * features.shape[3])
    y = (proposals[..., 1:2] + u * sin + v * cos + 0.5) / (STRIDE * features.shape[2])
    grid = torch.stack([x, y], -1) * 2 - 1
    pooled = nn.functional.grid_sample(features, grid, padding_mode="border", align_corners=False)
    return pooled.permute(0, 2, 1, 3).flatten(2)


class RegionHead(nn.Module):
    """Features and proposals to (B, R, 1 + K) logits, background first, and (B, R, 5) offsets."""

    def __init__(self, channels: int, classes: int, oriented: bool) -> None:
        super().__init__()
        width = min(2 * channels, _WIDEST_HEAD)
        self.oriented = oriented
        self.look, self.shape = nn.Linear(channels * POOLED**2, width), nn.Linear(4, width)
        self.hidden = nn.Linear(width, width)
        self.classify, self.regress = nn.Linear(width, 1 + classes), nn.Linear(width, 5)
        nn.init.normal_(self.regress.weight, std=_OUTPUT_STD)

    def forward(self, features: Tensor, proposals: Tensor) -> tuple[Tensor, Tensor]:
        """The logits and offsets of (B, R, 5) proposals."""
        pooled = pool_regions(features.float(), proposals, self.oriented)
        # Pooling hides the proposal's size and direction, to which the offsets are relative.
        turn = 2 * proposals[..., 4:]
        shape = torch.cat(
            [(proposals[..., 2:4] / _USUAL_SEMI_AXIS).log(), turn.cos(), turn.sin()], -1
        )
        hidden = self.hidden((self.look(pooled) + self.shape(shape)).relu()).relu()
        return self.classify(hidden).float(), self.regress(hidden).float() * _OFFSET_SCALE


class ExportedHead(nn.Module):
    """Takes the exported network's channels-last features and gives finished ellipses."""

    def __init__(self, head: RegionHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, features: Tensor, proposals: Tensor) -> tuple[Tensor, Tensor]:
        """The logits and the (B, R, 5) ellipses in pixels."""
        logits, offsets = self.head(features.permute(0, 3, 1, 2), proposals)
        return logits, apply_offsets(offsets, proposals, self.head.oriented, torch)


class Rcnn(nn.Module):
    """Both stages. Training and export call each by itself."""

    def __init__(self, settings: RcnnSettings, classes: int, pretrained: bool = True) -> None:
        super().__init__()
        self.settings = settings
        self.proposer = ProposalNetwork(settings.backbone, pretrained)
        self.head = RegionHead(self.proposer.channels, classes, settings.pooling == "oriented")
