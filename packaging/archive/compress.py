"""Packs a folder so that the same files always give the same bytes."""

import os
import stat
import tarfile
import time
import zipfile
from pathlib import Path

from targets import ROOT, run


def _date() -> int:
    chosen = os.environ.get("SOURCE_DATE_EPOCH")
    return int(chosen or run("git", "log", "-1", "--format=%ct", cwd=ROOT))


def _mode(path: Path) -> int:
    is_program = path.parent.name == "bin" or ".so" in path.suffixes or path.suffix == ".dylib"
    return 0o755 if path.is_dir() or is_program else 0o644


def _write_tar(tree: Path, file: Path, date: int) -> None:
    with tarfile.open(file, "w:xz", format=tarfile.GNU_FORMAT) as archive:
        for path in [tree, *sorted(tree.rglob("*"))]:
            entry = archive.gettarinfo(path, str(path.relative_to(tree.parent)))
            entry.mtime, entry.mode = date, _mode(path)
            entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
            if entry.isreg():
                with path.open("rb") as content:
                    archive.addfile(entry, content)
            else:
                archive.addfile(entry)


def _write_zip(tree: Path, file: Path, date: int) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for path in sorted(path for path in tree.rglob("*") if path.is_file()):
            entry = zipfile.ZipInfo(str(path.relative_to(tree.parent)), time.gmtime(date)[:6])
            entry.external_attr = (stat.S_IFREG | _mode(path)) << 16
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)


def pack(tree: Path, file: Path) -> None:
    """Writes a .zip or a .tar.xz, which appears only when it is whole."""
    unfinished = file.with_name(f"{file.name}.part")
    try:
        (_write_zip if file.suffix == ".zip" else _write_tar)(tree, unfinished, _date())
        unfinished.replace(file)
    finally:
        unfinished.unlink(missing_ok=True)
