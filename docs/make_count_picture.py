"""Write `guides/count.jpg` from a rendered plate: python docs/make_count_picture.py"""

from pathlib import Path

import numpy as np

import ovalis
from ovalis.gauging.summary import overlay
from ovalis.io.images import write_image
from ovalis.pixels import resize_by
from ovalis.synthetic.plates import demo_plate

PICTURE = Path(__file__).parent / "guides/count.jpg"
WIDTH_PX = 1600


def main() -> None:
    """Everything that is found, beside what one example finds."""
    pixels, _ = demo_plate(np.random.default_rng(0))
    everything = ovalis.detect(pixels)
    example = everything[everything.size_class == 2][0]
    alike = ovalis.detect(pixels, like=example.to_numpy()[:, :2])
    both = np.hstack([overlay(pixels, everything), overlay(pixels, alike)])
    write_image(PICTURE, resize_by(both, WIDTH_PX / both.shape[1]))


if __name__ == "__main__":
    main()
