"""A set in a zip file, as annotation tools hand it out."""

import atexit
import shutil
import tempfile
import zipfile
from pathlib import Path

from ovalis.errors import OvalisError
from ovalis.limits import MAX_UNPACKED_BYTES, MAX_UNPACKED_FILES

_OWN_FOLDERS = ("images", "annotations", "labels")


def unpacked(path: Path) -> Path:
    """The set's folder, in a temporary place that is removed when the program ends."""
    scratch = Path(tempfile.mkdtemp(prefix="ovalis-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    folder = scratch / path.name  # so that messages name the archive
    folder.mkdir()
    try:
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.infolist() if not m.filename.startswith("__MACOSX/")]
            room = min(MAX_UNPACKED_BYTES, shutil.disk_usage(scratch).free // 2)
            if len(members) > MAX_UNPACKED_FILES or sum(m.file_size for m in members) > room:
                raise OvalisError(f"{path} is too large to unpack on the fly. Unpack it first.")
            archive.extractall(folder, members)
    except OvalisError:
        raise
    except Exception as error:  # zipfile and each of its codecs have their own
        raise OvalisError(f"{path} cannot be unpacked: {error}") from None
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    is_wrapped = len(entries) == 1 and entries[0].is_dir()
    return entries[0] if is_wrapped and entries[0].name.lower() not in _OWN_FOLDERS else folder
