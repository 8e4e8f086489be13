"""The application: `POST /api/detect`, the health check, and the page's files."""

import asyncio
import io
import mimetypes
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from fastapi import FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from PIL import Image
from pydantic_core import to_json

from ovalis import __version__
from ovalis.api import Detector
from ovalis.errors import OvalisError
from ovalis.gauging.filters import Polarity
from ovalis.geometry.rims import Rims
from ovalis.io.images import decode_image
from ovalis.io.results import image_record
from ovalis.io.tone import stated_gamma
from ovalis.options import parse_diameter, parse_mm_per_px, parse_numbers
from ovalis.parallel import core_count
from ovalis.web.guard import Guard
from ovalis.web.page import choose_model, page_routes
from ovalis.web.schemas import Detection
from ovalis.web.uploads import Uploads
from ovalis.web.workspace import NoSuchImageError, Workspace

_MOST_REPEATS = 400  # of one parameter; enough for a region round each well of a plate of 384
_PAGE_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
"""Python would take these from Windows' registry, and a browser runs no script sent as plain text."""
_IMAGE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


def create_app(folder: Path, models: Mapping[str, Detector], token: str | None = None) -> FastAPI:
    """Build the server's application.

    Args:
        folder: holds the images and the `labels.csv` that the page works on.
        models: the detectors by name. The first is the default.
        token: what requests must send. Without one, only loopback host names are answered.
    """
    # The interactive documentation would load its scripts from another site.
    app = FastAPI(title="Ovalis", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(Uploads)
    app.add_middleware(Guard, token=token)  # outermost, so that nothing is kept for a stranger
    workers = ThreadPoolExecutor(core_count())  # also bounds how many images are decoded at once

    @app.post("/api/detect", response_model=Detection, openapi_extra=_IMAGE_BODY)
    async def detect(
        request: Request,
        model: str | None = None,
        threshold: float | None = None,
        diameter: Annotated[str | None, Query(description="MIN:MAX in pixels, or 4:6mm")] = None,
        like: Annotated[
            list[str] | None, Query(description="X,Y of an example", max_length=_MOST_REPEATS)
        ] = None,
        region: Annotated[
            list[str] | None, Query(description="X,Y,W,H", max_length=_MOST_REPEATS)
        ] = None,
        polarity: Polarity | None = None,
        rims: Rims = "all",
        mm_per_px: Annotated[str | None, Query(description="X or X,Y")] = None,
        name: Annotated[str, Query(description="Returned as `image`")] = "upload",
    ) -> Response:
        """Find the outlines in the image whose bytes are the body."""
        detector, filters = choose_model(models, model), parse_diameter(diameter)
        filters |= {"threshold": threshold, "polarity": polarity, "rims": rims}
        if like:
            filters["like"] = [parse_numbers(text, "like", "X,Y") for text in like]
        if region:
            filters["region"] = [parse_numbers(text, "region", "X,Y,W,H") for text in region]
        scale, data = parse_mm_per_px(mm_per_px) if mm_per_px else None, await request.body()

        def work() -> bytes:
            pixels = decode_image(data, "The upload")
            found = detector(pixels, scale=scale, gamma=_gamma_of(data), **filters)
            return to_json(image_record(name, pixels.shape, found))

        answer = await asyncio.get_running_loop().run_in_executor(workers, work)
        return Response(answer, media_type="application/json")

    @app.get("/api/health")
    async def health() -> dict[str, str]:
        """Answers once every model is loaded."""
        return {"status": "ok", "version": __version__}

    @app.exception_handler(OvalisError)
    async def bad_input(request: Request, error: OvalisError) -> Response:
        detail = str(error).encode(errors="replace").decode()
        return JSONResponse({"detail": detail}, 404 if isinstance(error, NoSuchImageError) else 400)

    @app.exception_handler(RequestValidationError)
    async def bad_request(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return JSONResponse({"detail": f"{first['loc'][-1]!a}: {first['msg']}"}, 422)

    @app.exception_handler(OSError)
    async def cannot_store(request: Request, error: OSError) -> Response:
        return JSONResponse({"detail": f"The folder cannot be written: {error.strerror}"}, 507)

    app.include_router(page_routes(Workspace(folder), models))
    for suffix, media_type in _PAGE_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _gamma_of(data: bytes) -> float | None:
    with suppress(Exception):  # Pillow does not open every file that can be decoded
        return stated_gamma(Image.open(io.BytesIO(data)))
    return None
