"""Keeping compiled loops on disk, and loading them into this process."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parent
_CHECKSUM_BYTES = 32  # of SHA-256, before the code; loading a damaged file would crash the process


@cache
def _processor() -> tuple[str, str]:
    """The name and the features of this one."""
    import llvmlite.binding as llvm

    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


@cache
def target() -> str:
    """Differs between any two installs or machines that cannot share their code."""
    import llvmlite

    source = b"".join((PACKAGE / name).read_bytes() for name in ("compiler.py", "shortcuts.py"))
    compiler = hashlib.sha256(source).hexdigest()
    return " ".join([llvmlite.__version__, compiler, *_processor()])


def target_machine() -> Any:
    """LLVM's code generator for this processor."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = _processor()
    native = llvm.Target.from_triple(llvm.get_process_triple())
    return native.create_target_machine(cpu=name, features=features, jit=True)


@cache
def _engine() -> Any:
    import llvmlite.binding as llvm

    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())


def load(code: bytes, symbol: str) -> int:
    """The address of a function of an object file. It stays loaded until the process ends."""
    import llvmlite.binding as llvm

    _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
    _engine().finalize_object()
    return int(_engine().get_function_address(symbol))


def cache_folders() -> list[Path]:
    """The places where Numba would keep its own cache, the best first."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen) / "ovalis"]
    users = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    folders = [PACKAGE / "__pycache__", Path(users) / "numba" / "ovalis"]
    return [folder for folder in folders if folder.is_absolute()]  # a user may have no home


def read_cached(symbol: str) -> bytes | None:
    """The code that `write_cached` kept, if it is sound."""
    for folder in cache_folders():
        with suppress(OSError):
            content = (folder / f"{symbol}.bin").read_bytes()
            checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(code).digest():
                return code
    return None


def write_cached(symbol: str, code: bytes) -> None:
    """Keep code in the first folder that is writable, if any is."""
    for folder in cache_folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{symbol}.bin").write_bytes(hashlib.sha256(code).digest() + code)
            return
