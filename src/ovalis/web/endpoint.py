"""The routes for programs: `/api/detect`, `/api/inspect` and the health check."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response
from pydantic_core import to_json

from ovalis import __version__
from ovalis.arrays import Pixels
from ovalis.errors import OvalisError
from ovalis.inspection.verdict import inspect
from ovalis.io.images import decode_image
from ovalis.io.results import image_record
from ovalis.io.tone import gamma_of_bytes
from ovalis.parallel import core_count
from ovalis.web.schemas import Detection, DetectQuery, Inspection, InspectQuery
from ovalis.web.spec_file import SpecFile
from ovalis.web.station import Station

_BYTES = {"type": "string", "format": "binary"}
_IMAGE_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "application/octet-stream": {"schema": _BYTES},
            "multipart/form-data": {"schema": {"type": "object", "properties": {"image": _BYTES}}},
        },
    }
}
Work = Callable[[str, Pixels, float | None], dict[str, Any]]
"""Makes the answer from the image's name, pixels and stated gamma."""


def endpoint_routes(station: Station, specs: SpecFile) -> APIRouter:
    """The routes under `/api`."""
    routes = APIRouter(prefix="/api")
    workers = ThreadPoolExecutor(core_count())  # also bounds how many images are decoded at once

    async def answer(request: Request, name: str | None, work: Work) -> Response:
        data, file_name = await _uploaded(request)

        def run() -> bytes:
            pixels = decode_image(data, "The upload")
            return to_json(work(name or file_name or "upload", pixels, gamma_of_bytes(data)))

        content = await asyncio.get_running_loop().run_in_executor(workers, run)
        return Response(content, media_type="application/json")

    @routes.post("/detect", response_model=Detection, openapi_extra=_IMAGE_BODY)
    async def detect(request: Request, query: Annotated[DetectQuery, Query()]) -> Response:
        """Find the outlines in an image, which is the body or a form's one file."""
        detector, filters = station.model(query.model), query.filters()
        scale = station.scale(query.mm_per_px)

        def work(name: str, pixels: Pixels, gamma: float | None) -> dict[str, Any]:
            found = detector(pixels, scale=scale, gamma=gamma, **filters)
            return image_record(name, pixels.shape, found)

        return await answer(request, query.name, work)

    @routes.post("/inspect", response_model=Inspection, openapi_extra=_IMAGE_BODY)
    async def judge(request: Request, query: Annotated[InspectQuery, Query()]) -> Response:
        """Pass or fail the parts in an image, which is the body or a form's one file."""
        detector = station.model(query.model)

        def work(name: str, pixels: Pixels, gamma: float | None) -> dict[str, Any]:
            spec, scale = specs.current(query.mm_per_px)
            return {
                "image": name,
                **inspect(pixels, spec, detector, scale, gamma=gamma).to_record(),
            }

        return await answer(request, query.name, work)

    @routes.get("/health")
    async def health() -> dict[str, str]:
        """Answers once every model is loaded."""
        return {"status": "ok", "version": __version__}

    return routes


async def _uploaded(request: Request) -> tuple[bytes, str | None]:
    """The image's bytes, and its name if it came in a form."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await request.body(), None
    async with request.form(max_files=1) as form:
        files = []
        for field, part in form.multi_items():
            if isinstance(part, str):
                raise OvalisError(
                    f"The form's field {field!a} is no file. Options go in the query."
                )
            files.append((await part.read(), part.filename))
    if not files:
        raise OvalisError("The form holds no file")
    return files[0]
