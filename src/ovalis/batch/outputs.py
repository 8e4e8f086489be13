"""Result files that grow as a run goes, and the journal that lets a broken run go on."""

import hashlib
import json
import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, Literal, Self

from ovalis.batch.work import FileResult, Job
from ovalis.errors import OvalisError
from ovalis.io.files import Strict, read_json_record, write_text
from ovalis.io.results import csv_header

_JOURNAL_SECONDS = 1.0
_ERRORS_KEPT = 100


class Journal(Strict):
    """How far a run has safely come."""

    model_config = Strict.model_config | {"frozen": False}

    format_version: Literal[1] = 1
    settings: dict[str, str]
    files: int = 0
    names_digest: str = hashlib.sha256().hexdigest()
    lengths: dict[str, int] = {}
    images: int = 0
    objects: int = 0
    failures: int = 0
    errors: list[str] = []


class Outputs:
    """A context in which results are added, file by file, in the order of `names`."""

    def __init__(self, job: Job, names: Sequence[str], resume: bool) -> None:
        self._names, self._header = names, csv_header(job.empty_result())
        self._paths = {kind: path for kind, path in (("csv", job.csv), ("json", job.json)) if path}
        first = job.csv or job.json or (job.draw and job.draw / "overlays")
        self._journal_path = first and first.with_name(f".{first.name}.resume")
        settings = {"model": job.model_digest, "folder": job.root, **job.options}
        settings |= {"csv": job.csv, "json": job.json, "draw": job.draw}
        self.journal = Journal(
            settings={name: ascii(str(value)) for name, value in settings.items()}
        )
        self._digest = hashlib.sha256()
        self._files: dict[str, BinaryIO] = {}
        self._saved = time.monotonic()
        if resume:
            self._take_up()

    def __enter__(self) -> Self:
        fresh = not self.journal.lengths
        if fresh and self._journal_path:
            self._save()  # first, so that an older journal can never describe the new files
        with ExitStack() as stack:
            for kind, path in self._paths.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                self._files[kind] = stack.enter_context(path.open("ab"))
            for kind, file in self._files.items():
                file.seek(file.truncate(self.journal.lengths.get(kind, 0)))
            self._closing = stack.pop_all()
        if fresh:
            self._write(csv=self._header, json='{"format_version": 1, "images": [')
        return self

    def add(self, result: FileResult) -> None:
        journal = self.journal
        entries = "".join(
            (",\n" if journal.images or k else "\n") + e for k, e in enumerate(result.json)
        )
        self._write(csv=result.csv, json=entries)
        self._count_name(self._names[journal.files])
        journal.files += 1
        journal.images += len(result.lines)
        journal.objects += result.objects
        if result.error:
            journal.failures += 1
            journal.errors = [*journal.errors, ascii(result.error)[1:-1]][:_ERRORS_KEPT]
        if time.monotonic() - self._saved > _JOURNAL_SECONDS:
            self._save()

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        # After a fault the last journal stands: the counts may be halfway through a file.
        with suppress(*([OSError] if kind else [])), self._closing:
            if kind is None:
                self._save()
                self._write(json="\n]}\n")

    def _write(self, **texts: str) -> None:
        for kind in texts.keys() & self._files.keys():
            self._files[kind].write(texts[kind].encode(errors="backslashreplace"))

    def _count_name(self, name: str) -> None:
        self._digest.update(os.fsencode(name) + b"\0")

    def _save(self) -> None:
        for file in self._files.values():
            file.flush()
            os.fsync(file.fileno())
        self.journal.lengths = {kind: file.tell() for kind, file in self._files.items()}
        self.journal.names_digest = self._digest.hexdigest()
        if self._journal_path:
            write_text(self._journal_path, json.dumps(self.journal.model_dump()))
        self._saved = time.monotonic()

    def _take_up(self) -> None:
        if not self._journal_path:
            raise OvalisError("--resume needs the --csv, --json or --draw of the run to go on with")
        if not self._journal_path.exists():
            if existing := next(filter(Path.exists, self._paths.values()), None):
                raise OvalisError(
                    f"Cannot resume: there is no record of the run that wrote {existing}"
                )
            return
        earlier = read_json_record(self._journal_path, Journal)
        if changed := [
            name
            for name, value in self.journal.settings.items()
            if earlier.settings.get(name) != value
        ]:
            raise OvalisError(f"Cannot resume: the earlier run had another {' and '.join(changed)}")
        for name in self._names[: earlier.files]:
            self._count_name(name)
        if self._digest.hexdigest() != earlier.names_digest:
            raise OvalisError("Cannot resume: files have come or gone among those already done")
        for kind, length in earlier.lengths.items():
            if not self._paths[kind].exists() or self._paths[kind].stat().st_size < length:
                raise OvalisError(
                    f"Cannot resume: {self._paths[kind]} has lost part of its results"
                )
        self.journal = earlier
