"""Puts OpenBLAS into an archive, as a file that the core loads on first use."""

import shutil
from pathlib import Path

import binaries
import openblas_linux
from targets import Failure, Target


def _for_windows(prefix: Path, file: Path) -> None:
    # It takes six functions, such as memcpy, from Visual C++'s run time, which Windows does not
    # come with. The UCRT has the same six, so the import is pointed there.
    data = (prefix / "Library/bin/openblas.dll").read_bytes()
    old = b"VCRUNTIME140.dll"
    if data.count(old) != 1:
        raise Failure("OpenBLAS's DLL does not name Visual C++'s run time exactly once")
    file.write_bytes(data.replace(old, b"ucrtbase.dll".ljust(len(old), b"\0")))


def _for_macos(target: Target, original: Path, file: Path) -> None:
    """Copies a library and those that it needs, unchanged so that their signatures hold."""
    shutil.copyfile(original, file)
    for name in binaries.describe(target, file).needs:
        beside = name.removeprefix("@rpath/")
        if beside != name and not file.with_name(beside).exists():
            _for_macos(target, original.with_name(beside), file.with_name(beside))


def add(
    target: Target, prefix: Path, source: Path, tree: Path, scratch: Path
) -> openblas_linux.StaticOpenblas | None:
    """Returns the objects for static programs, where the packages have a static library."""
    file = tree / target.openblas
    if target.system == "linux":
        return openblas_linux.make(target, prefix, source, file, scratch)
    if target.system == "windows":
        _for_windows(prefix, file)
    else:
        _for_macos(target, prefix / "lib/libopenblas.0.dylib", file)
    return None
