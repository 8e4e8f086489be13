"""`ovalis demo`."""

from pathlib import Path
from typing import Annotated

import typer

from ovalis.cli.console import Overwrite, say, say_fields
from ovalis.errors import OvalisError

_OWN_FOLDER = Path("ovalis-demo")
_WRITTEN = ("plate.png", "board.png", "scans", "report")


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the pictures go.")] = _OWN_FOLDER,
    overwrite: Overwrite = False,
) -> None:
    """Render a plate and a board, find their holes and knots, and save overlays.

    Example: ovalis demo --out demo/
    """
    import numpy as np

    from ovalis.api import Detector
    from ovalis.gauging.summary import describe, overlay
    from ovalis.io.folders import OVERLAY_SUFFIX
    from ovalis.io.images import write_image
    from ovalis.lumber import read_board, write_report
    from ovalis.lumber.findings import findings
    from ovalis.synthetic.lumber import random_board, raw_scan, render_face
    from ovalis.synthetic.plates import demo_plate

    taken = [out / name for name in _WRITTEN if (out / name).exists()]
    is_earlier_demo = out == _OWN_FOLDER or len(taken) == len(_WRITTEN)
    if taken and not (is_earlier_demo or overwrite):
        raise OvalisError(
            f"{taken[0]} is not from an earlier demo. Choose another --out, or add --overwrite."
        )
    rng = np.random.default_rng(0)
    board = random_board(rng)
    faces = [render_face(board, face, rng)[0] for face in range(4)]
    pictures = (
        ("plate.png", "round", demo_plate(rng)[0]),
        ("board.png", "knots", raw_scan(faces[2], rng, 30, 0)[0]),
    )
    for name, model, pixels in pictures:
        detector = Detector(model)
        found = detector(pixels)
        write_image(out / name, pixels)
        write_image(out / (name + OVERLAY_SUFFIX), overlay(pixels, found, detector.card.classes))
        say(f"{out / name}: {describe(found, detector.card.classes)}")

    scans = [out / "scans" / f"face{face}.png" for face in range(4)]
    for path, face in zip(scans, faces, strict=True):
        write_image(path, raw_scan(face, rng)[0])
    whole = read_board(scans, (board.width, board.thickness), board.length, model=detector)
    write_report(whole, out / "report")
    say(f"The same board from its four raw scans in {out / 'scans'}:")
    say_fields({f"  {name}": text for name, text in findings(whole).items()})
    say(f"Open the *{OVERLAY_SUFFIX} files in {out}, and {out / 'report' / 'report.html'}")
