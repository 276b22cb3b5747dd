"""Collects the licences of all that an archive holds, with an index."""

import configparser
import shutil
from pathlib import Path
from typing import NamedTuple

import conda
from targets import Failure, Target

DEBIAN = Path("/usr/share")
GCC_LICENSE = "GPL-3.0-or-later WITH GCC-exception-3.1"
LLVM_LICENSE = "Apache-2.0 WITH LLVM-exception"
INTRODUCTION = """\
# Licences

Each folder here has the licence of one part of this archive. A static program gets only the parts
of the libraries that it links.

The decoders of sound and EXIF in `tenon_pretrained` are under the LGPL. If you ship that library,
your users must be able to replace them. The simplest way is to ship it as a shared library, which
they can build again from Tenon's source, where `subprojects/` gives each source's address and hash.

| part | licence | held by | source |
| --- | --- | --- | --- |
"""


class Part(NamedTuple):
    name: str
    license: str
    holders: str
    source: str
    # By their paths in the part's folder.
    files: dict[str, Path]


def _all_in(folder: Path) -> dict[str, Path]:
    return {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}


def _wraps(subprojects: Path) -> list[Part]:
    lines = (subprojects / "licenses.txt").read_text().splitlines()
    rows = [[cell.strip() for cell in line.split("|")] for line in lines if line[:1].isalnum()]
    if unlisted := {path.stem for path in subprojects.glob("*.wrap")} - {row[0] for row in rows}:
        raise Failure(f"subprojects/licenses.txt does not list {', '.join(sorted(unlisted))}")
    parts = []
    for name, license, holders, files in rows:
        # OpenBLAS's wrap gives only a header. Its code comes from a package.
        if holders != "tests" and name != "openblas":
            wrap = configparser.ConfigParser(interpolation=None)
            wrap.read(subprojects / f"{name}.wrap")
            about = wrap["wrap-file"]
            paths = {file: subprojects / about["directory"] / file for file in files.split()}
            parts.append(Part(name, license, holders, about["source_filename"], paths))
    return parts


def _gcc(name: str, holders: str, prefix: Path) -> Part:
    exception = min(prefix.glob("share/licenses/gcc*/RUNTIME.LIBRARY.EXCEPTION"))
    files = {"COPYING3": DEBIAN / "common-licenses/GPL-3", exception.name: exception}
    return Part(name, GCC_LICENSE, holders, "GCC", files)


def _of_linux(target: Target, openblas: Path) -> list[Part]:
    return [_gcc("gcc-runtime", "all", target.toolchain)]


def _of_windows(target: Target, openblas: Path) -> list[Part]:
    files = _all_in(conda.licenses(target.toolchain, "mingw-w64-ucrt-x86_64-winpthreads-git"))
    files |= _all_in(conda.licenses(target.toolchain, "mingw-w64-ucrt-x86_64-crt-git"))
    # The packages lack the notices of single files, such as those of gdtoa.
    files["copyright"] = DEBIAN / "doc/mingw-w64-common/copyright"
    mingw = Part("mingw-w64", "ZPL-2.1, MIT, BSD and the like", "all", "MinGW-w64", files)
    return [_gcc("gcc-runtime", "all", target.toolchain), mingw]


def _of_macos(target: Target, openblas: Path) -> list[Part]:
    zig = target.toolchain / "ziglang"
    cpp = {f"{name}.txt": zig / f"lib/{name}/LICENSE.TXT" for name in ("libcxx", "libcxxabi")}
    openmp = _all_in(conda.licenses(openblas, "llvm-openmp"))
    lgpl = {"COPYING.LIB": DEBIAN / "common-licenses/LGPL-2.1"}
    return [
        Part("llvm-runtime", LLVM_LICENSE, "all", "LLVM, in Zig", cpp),
        Part("zig-runtime", "MIT", "all", "Zig", {"LICENSE": zig / "LICENSE"}),
        Part("llvm-openmp", LLVM_LICENSE, "libomp", "LLVM", openmp),
        _gcc("gcc-runtime", "libgfortran libgcc_s", openblas),
        Part("libquadmath", "LGPL-2.1-or-later", "libquadmath", "GCC", lgpl),
    ]


def add(target: Target, source: Path, openblas: Path, folder: Path) -> None:
    package = "openblas" if target.system == "linux" else "libopenblas"
    runtimes = {"linux": _of_linux, "windows": _of_windows, "macos": _of_macos}[target.system]
    parts = [
        Part("tenon", "Apache-2.0", "all", "Tenon", {"LICENSE": source / "LICENSE"}),
        Part("openblas", "BSD-3-Clause", "tenon_openblas", "OpenBLAS, with LAPACK",
             _all_in(conda.licenses(openblas, package))),
        *_wraps(source / "subprojects"),
        *runtimes(target, openblas),
    ]
    index = INTRODUCTION
    for part in parts:
        for name, path in part.files.items():
            (folder / part.name / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / part.name / name)
        holders = ", ".join(part.holders.split())
        index += f"| {part.name} | {part.license} | {holders} | {part.source} |\n"
    (folder / "README.md").write_text(index)
