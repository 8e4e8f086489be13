"""Network layouts and augmentations for the two kinds of subject."""

from dataclasses import replace

from ovalis.detectors.card import ModelCard, StageEntry, WorkingScale
from ovalis.detectors.dense.layout import Head, Layout
from ovalis.training.augment import Augmentation

KNOT_CLASSES = ["live", "dead", "cracked", "missing"]
KNOT_SCALE = WorkingScale(board_width=456, board_width_mm=150, squash=2, largest_radius=48)
KNOT_LAYOUT = Layout(
    widths=(16, 32, 64, 96, 128),
    depths=(0, 0, 2, 2, 2),
    heads=(Head(stride=8, radii=(12,)),),
    band=1000,
)
# The training frames are squashed about 2.5 times along the board, hence the lopsided stretch.
KNOT_AUGMENTATION = Augmentation(
    zoom=(0.55, 1.7),
    stretch=(0.75, 3.1),
    mild_share=0.45,
    turn_share=0.14,
    colour=0.85,
    object_share=0.75,
    label_visible_part=True,
    backdrop_share=0.3,
)

ROUND_SCALE = WorkingScale(largest_radius=35)
ROUND_LAYOUT = Layout(
    widths=(16, 32, 64, 96, 128),
    depths=(0, 1, 2, 2, 2),
    heads=(
        Head(stride=4, radii=(2.4, 3.2, 4.3, 5.7)),
        Head(stride=8, radii=(7.4, 9.6, 12.4, 16, 20.7, 26.7, 34.5)),
    ),
    band=1.19,
    slack=2.5,
)
STUDENT_LAYOUT = ROUND_LAYOUT.model_copy(
    update={"widths": (16, 32, 48, 64, 96), "depths": (0, 0, 1, 2, 2), "fine_width": 16}
)
"""Of the shipped `round`, which learns from a network of `ROUND_LAYOUT`."""
# Labels made from boxes stay true only under right-angle turns, so few crops get any other.
PHOTO_AUGMENTATION = Augmentation(
    zoom=(0.6, 1.6), mild_share=0.3, turn_share=0.4, padded_share=0.15
)
TEACHING_AUGMENTATION = replace(PHOTO_AUGMENTATION, zoom=(0.65, 1.5), colour=0.8, object_share=0.6)
# A rendered scene is already varied, and resampling would blur every one of them.
SCENE_AUGMENTATION = Augmentation(exact_share=0.8, colour=0.6, object_share=0.3, padded_share=0.2)
SLANTED_AUGMENTATION = replace(
    SCENE_AUGMENTATION, exact_share=0, zoom=(2, 2.8), stretch=(0.34, 0.55), turn_share=1
)

FINDER_STAGES = [StageEntry(name="edge_fit"), StageEntry(name="rims")]
JUDGED_STAGES = [StageEntry(name="edge_fit"), StageEntry(name="judge"), StageEntry(name="rims")]

# The threshold is chosen after training.
KNOT_CARD = ModelCard(
    method="dense",
    classes=KNOT_CLASSES,
    threshold=0.5,
    scale=KNOT_SCALE,
    settings=KNOT_LAYOUT.model_dump(),
)
ROUND_CARD = ModelCard(
    method="dense",
    classes=["round"],
    threshold=0.5,
    scale=ROUND_SCALE,
    stages=FINDER_STAGES,
    rims=True,
    settings=ROUND_LAYOUT.model_dump(),
)
RECIPES = {"round": ROUND_CARD, "lumber": KNOT_CARD}
"""What `ovalis train` starts from when it is given no model."""
