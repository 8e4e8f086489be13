"""Whether another program has a file open for writing. Only Linux says, and only of its own disks."""

import os
import signal
import sys
from functools import cache
from pathlib import Path

_LOCAL_FILE_SYSTEMS = {
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs"),
    *("tmpfs", "overlay", "vfat", "exfat", "ntfs3"),
}
"""On a share, the kernel knows nothing of the writers on other machines."""


def has_writer(path: Path) -> bool | None:
    """None if there is no telling, as on a network share or for another user's file."""
    if sys.platform != "linux":
        return None
    import fcntl

    try:
        with path.open("rb") as file:
            if not _is_local(os.fstat(file.fileno()).st_dev):
                return None
            # A read lease is refused while a writer has the file. If one comes in the moment that
            # we hold it, we get a signal, and the usual one would end this process.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False


@cache
def _is_local(device: int) -> bool:
    number = f"{os.major(device)}:{os.minor(device)}"
    for mount in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
        if mount.split()[2] == number:
            return mount.partition(" - ")[2].split()[0] in _LOCAL_FILE_SYSTEMS
    return False
