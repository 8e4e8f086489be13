"""The application: the guards, the routes, the answers to errors, and the page's files."""

import mimetypes
from collections.abc import Mapping
from pathlib import Path

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi.staticfiles import StaticFiles

from ovalis import __version__
from ovalis.api import Detector
from ovalis.errors import OvalisError
from ovalis.web.endpoint import endpoint_routes
from ovalis.web.guard import Guard
from ovalis.web.page import describe_folder, image_routes
from ovalis.web.spec_file import SpecFile
from ovalis.web.station import ConflictError, Station
from ovalis.web.uploads import Uploads
from ovalis.web.work_routes import job_routes, spec_routes
from ovalis.web.workspace import NoSuchImageError

_PAGE_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
"""Python would take these from Windows' registry, and a browser runs no script sent as plain text."""


class _OtherFolderError(OvalisError):
    """The page was opened on a folder that this server does not show."""


_STATUS = {NoSuchImageError: 404, ConflictError: 409, _OtherFolderError: 410}


def create_app(
    folder: Path,
    models: Mapping[str, Detector],
    token: str | None = None,
    spec: Path | None = None,
    calibration: Path | None = None,
) -> FastAPI:
    """Build the server's application.

    Args:
        folder: holds the images and the labels that the page works on.
        models: the detectors by name. The first is the default.
        token: what requests must send. Without one, only loopback host names are answered.
        spec: the spec file to inspect by; by default the one that the page drafts.
        calibration: the file that gives millimetres to a request with no scale of its own.
    """
    station = Station(folder, models, calibration)
    specs = SpecFile(station, spec)
    # The interactive documentation would load its scripts from another site.
    app = FastAPI(title="Ovalis", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(Uploads)
    app.add_middleware(Guard, token=token)  # outermost, so that nothing is kept for a stranger
    _answer_errors(app)
    app.include_router(endpoint_routes(station, specs))

    @app.get("/api/page/folder", include_in_schema=False)
    def served_folder() -> Response:
        return describe_folder(station)

    async def same_folder(folder: str) -> None:
        if folder != station.workspace.id:
            raise _OtherFolderError("The server now shows another folder. Reload to work on it.")

    for routes in (image_routes(station), job_routes(station, specs), spec_routes(station, specs)):
        app.include_router(
            routes, prefix="/api/page", dependencies=[Depends(same_folder)], include_in_schema=False
        )
    for suffix, media_type in _PAGE_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _answer_errors(app: FastAPI) -> None:
    @app.exception_handler(OvalisError)
    async def bad_input(request: Request, error: OvalisError) -> Response:
        detail = str(error).encode(errors="replace").decode()
        return JSONResponse({"detail": detail}, _STATUS.get(type(error), 400))

    @app.exception_handler(RequestValidationError)
    async def bad_request(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        reason = "there is no such option" if first["type"] == "extra_forbidden" else first["msg"]
        return JSONResponse({"detail": f"{first['loc'][-1]!a}: {reason}"}, 422)

    @app.exception_handler(OSError)
    async def cannot_store(request: Request, error: OSError) -> Response:
        return JSONResponse({"detail": f"The folder cannot be written: {error.strerror}."}, 507)
