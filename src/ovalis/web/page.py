"""What the page asks about the folder and its images. These routes may change with the page."""

import json
import threading
from contextlib import suppress
from typing import Any, Literal

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, Response

from ovalis.drawing import PALETTE
from ovalis.errors import OvalisError
from ovalis.fitting.snap import snap
from ovalis.gauging.summary import overlay
from ovalis.io.images import encode_image
from ovalis.io.results import image_record, to_csv, to_records
from ovalis.pixels import for_display, resize_by
from ovalis.web.schemas import Change, Coordinate, View
from ovalis.web.station import ConflictError, Station
from ovalis.web.views import show

_LOSSLESS_PIXELS = 4e6  # a larger picture is sent as JPEG
_SHOWN_PIXELS = 8e7  # a larger picture is reduced, to spare the browser's memory
_SHOWN_SIDE = 32_000  # px; browsers draw nothing longer than 32,767


class Answer(JSONResponse):
    """JSON in ASCII, which also holds a file's name that is not valid Unicode."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


def describe_folder(station: Station) -> Answer:
    """The images and the models."""
    workspace = station.workspace
    station.labels.forget()
    models = {
        name: model.card.model_dump(include={"classes", "threshold"})
        for name, model in station.models.items()
    }
    return Answer(
        {
            "name": workspace.folder.name,
            "id": workspace.id,
            "images": [frame.name for frame in workspace.frames()],
            "models": models,
            "palette": PALETTE,
            "calibration": station.calibration_file and station.calibration_file.name,
        }
    )


def image_routes(station: Station) -> APIRouter:
    """Images, their labels, and what is measured in them."""
    routes, workspace, adding = APIRouter(), station.workspace, threading.Lock()

    @routes.post("/image")
    async def add_image(name: str, request: Request) -> Response:
        """Save a dropped image, and answer with the name that it got."""

        def add(data: bytes) -> str:
            with adding:
                with suppress(OvalisError):  # the page says why labels cannot be read
                    station.labels.spell_out()  # or the new image might count as having no object
                return workspace.add(name, data)

        return Answer({"name": await run_in_threadpool(add, await request.body())})

    @routes.get("/image")
    def picture(name: str) -> Response:
        """The image in a form that a browser can show, with its digest and its true size."""
        digest, pixels = workspace.digest(name), workspace.pixels(name)
        height, width = pixels.shape[:2]
        zoom = min(1, (_SHOWN_PIXELS / (height * width)) ** 0.5, _SHOWN_SIDE / max(height, width))
        kind = "png" if height * width < _LOSSLESS_PIXELS else "jpeg"
        facts = json.dumps({"digest": digest, "width": width, "height": height})
        encoded = encode_image(for_display(resize_by(pixels, zoom)), f".{kind}")
        return Response(encoded, headers={"ovalis-picture": facts}, media_type=f"image/{kind}")

    @routes.get("/labels")
    def labels(name: str = "", revision: str = "") -> Response:
        """The labels as they are now, and the digest of the image if it is there."""
        state = station.labels.state(name, revision)
        with suppress(OvalisError):
            state["picture"] = workspace.digest(name)
        return Answer(state)

    @routes.post("/labels")
    def change_labels(change: Change) -> Response:
        """Save an edit, and answer with its image's labels."""
        if change.picture != workspace.digest(change.image):
            raise ConflictError(f"{change.image} is no longer the picture that was corrected.")
        is_whole = station.labels.apply(change)
        return Answer(station.labels.state(change.image) | {"whole": is_whole})

    @routes.post("/labels/afresh")
    def begin_afresh() -> Response:
        """Pass over other tools' label files that cannot be read."""
        station.labels.begin_afresh()
        return labels()

    @routes.get("/snap")
    def snap_outline(name: str, x: Coordinate, y: Coordinate) -> Response:
        """The outline round a clicked point, if there is one."""
        return Answer(to_records(snap(workspace.pixels(name), x, y)))

    @routes.post("/view")
    def view_layer(view: View) -> Response:
        """The count and the sizes of one layer, and for the model's also its outlines."""
        shown = show(station, view)
        outlines = {"outlines": shown.as_labels()} if view.labels is None else {}
        return Answer(shown.summary() | outlines)

    @routes.post("/export")
    def export(kind: Literal["csv", "json", "overlay"], view: View) -> Response:
        """The outlines that the page shows, as a file to download."""
        shown = show(station, view)
        if kind == "overlay":
            drawn = overlay(shown.pixels, shown.result(), shown.classes)
            return Response(encode_image(drawn, ".png"), media_type="image/png")
        if kind == "csv":
            return Response(to_csv([(view.image, shown.result())]), media_type="text/csv")
        record = image_record(view.image, shown.pixels.shape, shown.result())
        return Answer({"format_version": 1, "images": [record]})

    return routes
