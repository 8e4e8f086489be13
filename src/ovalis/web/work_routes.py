"""What the page asks about the whole job: counting the folder, teaching and inspecting."""

from functools import partial

from fastapi import APIRouter
from fastapi.responses import Response

from ovalis.errors import OvalisError
from ovalis.inspection.verdict import inspect
from ovalis.io.results import to_records
from ovalis.io.tone import stated_gamma
from ovalis.web.commands import detect_command, inspect_command
from ovalis.web.folder_runs import count_folder, inspect_folder
from ovalis.web.jobs import Job, Jobs
from ovalis.web.page import Answer
from ovalis.web.schemas import Settings
from ovalis.web.spec_file import Limits, SpecFile
from ovalis.web.station import Station
from ovalis.web.teaching import Course, teach


def job_routes(station: Station, specs: SpecFile) -> APIRouter:
    """Starting, watching and cancelling jobs. Each route but the download answers with all jobs."""
    routes, jobs = APIRouter(), Jobs()

    @routes.get("/jobs")
    def latest() -> Response:
        return Answer({kind: job.record() for kind, job in jobs.latest.items()})

    @routes.post("/jobs/count")
    def start_counting(settings: Settings) -> Response:
        job = Job("count", detect_command(station, settings))
        jobs.start(job, partial(count_folder, station, settings))
        return latest()

    @routes.post("/jobs/inspect")
    def start_inspecting(settings: Settings) -> Response:
        job = Job("inspect", inspect_command(station, specs.path, settings.model))
        spec, scale = specs.current()
        job.basis = (specs.record() or {})["revision"]
        jobs.start(job, partial(inspect_folder, station, settings.model, spec, scale))
        return latest()

    @routes.post("/jobs/teach")
    def start_teaching(course: Course) -> Response:
        jobs.start(Job("teach", ""), partial(teach, station, course))
        return latest()

    @routes.post("/jobs/cancel")
    def cancel(job: str) -> Response:
        for running in jobs.latest.values():
            running.cancelling |= running.id == job
        return latest()

    @routes.get("/jobs/file")
    def download(job: str, name: str) -> Response:
        for finished in jobs.latest.values():
            if finished.id == job and name in finished.files:
                return Response(finished.files[name], media_type="text/csv")
        raise OvalisError("The server no longer has this result. Run it again.")

    @routes.post("/command")
    def command(settings: Settings) -> Response:
        return Answer(detect_command(station, settings))

    return routes


def spec_routes(station: Station, specs: SpecFile) -> APIRouter:
    """Drafting and editing the spec, and the verdict on one image."""
    routes = APIRouter()

    @routes.get("/spec")
    def spec() -> Response:
        return Answer({"spec": specs.record()})

    @routes.post("/spec")
    def edit(limits: Limits) -> Response:
        specs.edit(limits)
        return spec()

    @routes.post("/spec/draft")
    def draft(name: str, settings: Settings) -> Response:
        left_out = specs.draft(name, settings)
        return Answer({"spec": specs.record(), "leftOut": left_out})

    @routes.get("/verdict")
    def verdict(name: str, model: str) -> Response:
        (current, scale), workspace = specs.current(), station.workspace
        gamma = stated_gamma(workspace.frame(name).place)
        found = inspect(workspace.pixels(name), current, station.model(model), scale, gamma=gamma)
        return Answer(found.to_record() | {"missing": to_records(found.missing)})

    return routes
