"""What the page asks of the server. These routes may change with the page."""

import hashlib
import json
import os
import threading
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response

from ovalis.api import Detector
from ovalis.drawing import PALETTE
from ovalis.errors import OvalisError
from ovalis.fitting.snap import snap
from ovalis.gauging.summary import colour_indices, groups, overlay
from ovalis.geometry import Ellipses
from ovalis.io.images import encode_image
from ovalis.io.results import image_record, to_csv, to_records
from ovalis.options import parse_mm_per_px
from ovalis.pixels import for_display, resize_by
from ovalis.web.label_store import LabelStore
from ovalis.web.schemas import Change, Coordinate, View, to_ellipses
from ovalis.web.workspace import Workspace

_LOWEST_SCORE = 0.15  # the page gets every outline above this, and applies the threshold itself
_LOSSLESS_PIXELS = 4e6  # a larger picture is sent as JPEG
_SHOWN_PIXELS = 8e7  # a larger picture is reduced, to spare the browser's memory
_SHOWN_SIDE = 32_000  # px; browsers draw nothing longer than 32,767


def choose_model(models: Mapping[str, Detector], name: str | None) -> Detector:
    """The model of this name, or the first if no name is given."""
    if name is not None and name not in models:
        raise OvalisError(f"This server has no model '{name}'. It has {', '.join(models)}.")
    return models[name or next(iter(models))]


def page_routes(workspace: Workspace, models: Mapping[str, Detector]) -> APIRouter:
    """The routes under `/api/page`."""
    routes = APIRouter(prefix="/api/page", include_in_schema=False)
    store, adding = LabelStore(workspace), threading.Lock()

    def described(name: str, view: View) -> tuple[Ellipses, list[str]]:
        """The outlines grouped and measured as a detector's would be, and their classes."""
        detector, shown = choose_model(models, view.model), to_ellipses(view.outlines)
        scale = parse_mm_per_px(view.mm_per_px) if view.mm_per_px else None
        shown = shown.with_columns(row=np.arange(len(shown)))
        labels = list(dict.fromkeys(shown.label.tolist()))
        known = (
            detector.card.classes if set(labels) <= set(detector.card.classes) else sorted(labels)
        )
        return detector.describe(shown, workspace.pixels(name).shape, scale=scale), known

    @routes.get("/folder")
    def folder() -> Response:
        states = store.states()
        return _json(
            {
                "name": workspace.folder.name,
                "id": hashlib.sha256(os.fsencode(workspace.folder)).hexdigest()[:16],
                "images": [
                    {"name": name, "reviewed": states.get(name)} for name in workspace.names()
                ],
                "models": {
                    name: model.card.model_dump(include={"classes", "threshold"})
                    for name, model in models.items()
                },
                "palette": PALETTE,
                "lowestScore": _LOWEST_SCORE,
            }
        )

    @routes.post("/image")
    async def add_image(name: str, request: Request) -> Response:
        """Save a dropped image, and answer with the name that it got."""

        def add(data: bytes) -> str:
            with adding:
                return workspace.add(name, data)

        return _json({"name": await run_in_threadpool(add, await request.body())})

    @routes.get("/image")
    def picture(name: str) -> Response:
        """The image in a form that a browser can show."""
        pixels = workspace.pixels(name)
        area = pixels.shape[0] * pixels.shape[1]
        zoom = min(1, (_SHOWN_PIXELS / area) ** 0.5, _SHOWN_SIDE / max(pixels.shape))
        kind = "png" if area < _LOSSLESS_PIXELS else "jpeg"
        return Response(
            encode_image(for_display(resize_by(pixels, zoom)), f".{kind}"),
            media_type=f"image/{kind}",
        )

    @routes.get("/outlines")
    def outlines(name: str, model: str) -> Response:
        """The model's outlines down to a low score, and the image's labels if it has any."""
        pixels = workspace.pixels(name)
        found = choose_model(models, model)(pixels, threshold=_LOWEST_SCORE)
        return _json(image_record(name, pixels.shape, found) | {"labels": store.get(name)})

    @routes.post("/labels")
    def change_labels(name: str, change: Change) -> Response:
        """Save an edit, and answer with the image's labels."""
        workspace.pixels(name)
        return _json(store.apply(name, change))

    @routes.post("/snap")
    def snap_outline(name: str, x: Coordinate, y: Coordinate) -> Response:
        """The outline round a clicked point, if there is one."""
        return _json(to_records(snap(workspace.pixels(name), x, y)))

    @routes.post("/summary")
    def summary(name: str, view: View) -> Response:
        """The count, the groups and the sizes of the outlines that the page shows."""
        found, classes = described(name, view)
        return _json(
            {
                "count": found.count,
                "groups": groups(found, classes),
                "rows": found.columns["row"].tolist(),
                "objects": found.columns["object"].tolist(),
                "colours": colour_indices(found, classes),
                "diameters": found.columns.get("diameter_mm", found.diameter).tolist(),
            }
        )

    @routes.post("/export")
    def export(name: str, kind: Literal["csv", "json", "overlay"], view: View) -> Response:
        """The outlines that the page shows, as a file to download."""
        found, classes = described(name, view)
        sources = [view.outlines[row].model_extra or {} for row in found.columns.pop("row")]
        if any("fitted" in source for source in sources):
            quality = {
                key: np.array([s.get(key) for s in sources], float)
                for key in ("residual", "coverage", "diameter_se")
            }
            found = found.with_columns(fitted=[bool(s.get("fitted")) for s in sources], **quality)
        pixels = workspace.pixels(name)
        if kind == "overlay":
            return Response(
                encode_image(overlay(pixels, found, classes), ".png"), media_type="image/png"
            )
        if kind == "csv":
            return Response(to_csv([(name, found)]), media_type="text/csv")
        return _json({"format_version": 1, "images": [image_record(name, pixels.shape, found)]})

    return routes


def _json(content: Any) -> Response:
    return Response(json.dumps(content), media_type="application/json")
