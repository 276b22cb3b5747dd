"""Checks the promises of an archive, without running anything in it."""

import re
from collections.abc import Iterator
from pathlib import Path

import binaries
from members import defined_by, read_library
from static import SUPPORT
from targets import LIBRARIES, Target, run

# The core and the ONNX importer together.
SIZE_LIMIT = 12_000_000
NEWEST_GLIBC = [2, 28]
SYSTEM_LIBRARIES = {
    "linux": r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux-[\w-]+\.so\.\d",
    "windows": r"(?i)(api-ms-win-[\w-]+|ucrtbase|kernel32|advapi32|shell32|user32|bcrypt)\.dll",
    "macos": r"/usr/lib/libSystem\.B\.dylib",
}
# Zig's linker exports the address of a library's own header, under two names.
LINKERS_OWN = {"__dso_handle", "_mh_dylib_header"}
RELATIVE_RUN_PATH = r"(\$ORIGIN|@loader_path)(/|/\.\./lib)?"


def _loading_faults(target: Target, tree: Path, path: Path) -> Iterator[str]:
    binary = binaries.describe(target, path)
    if not binary.needs:
        yield "its imports could not be read"
    for name in binary.needs:
        if re.fullmatch(SYSTEM_LIBRARIES[target.system], name):
            continue
        beside = name.removeprefix("@rpath/")
        if "/" in beside or not (tree / target.loaded_folder / beside).is_file():
            yield f"it needs {name}"
        elif target.system != "windows" and not binary.run_paths:
            yield f"it has no run path to find {name}"
    for folder in binary.run_paths:
        if not re.fullmatch(RELATIVE_RUN_PATH, folder):
            yield f"it has the run path {folder}"
    for version in sorted(binary.symbol_versions):
        glibc = re.fullmatch(r"GLIBC_([\d.]+)", version)
        is_old = glibc and [int(part) for part in glibc[1].split(".")] <= NEWEST_GLIBC
        if not is_old and not version.startswith("TENON_"):
            yield f"it needs symbols of {version}"
    if target.system == "macos" and not binaries.is_signed(path):
        yield "its signature is missing or stale"


def _visible(target: Target, tree: Path, library: str) -> set[str]:
    """The names in a static library that a program's own could meet."""
    names = defined_by(read_library(tree / f"lib/static/lib{library}.a"))
    private = (f".{library}", f".{SUPPORT}")
    return {name.removeprefix(target.symbol_prefix) for name in names if not name.endswith(private)}


def _some(names: set[str]) -> str:
    return ", ".join(sorted(names)[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _symbol_faults(target: Target, tree: Path) -> Iterator[str]:
    if strays := _visible(target, tree, SUPPORT):
        yield f"lib{SUPPORT}.a shows {_some(strays)}"
    for library in LIBRARIES:
        exports = binaries.describe(target, tree / target.shared(library.name)).exports
        public = {name for name in exports if name.startswith("tn_")}
        if strays := exports - public - LINKERS_OWN:
            yield f"{target.shared(library.name)} exports {_some(strays)}"
        if not public:
            yield f"{target.shared(library.name)} exports no function"
        if odd := public ^ _visible(target, tree, library.name):
            yield f"the static and the shared {library.name} differ in {_some(odd)}"


def _link_statically(target: Target, tree: Path, scratch: Path) -> None:
    """A C compiler must find all that every function needs."""
    names = [name for part in LIBRARIES for name in sorted(_visible(target, tree, part.name))]
    source = scratch / "everything.c"
    source.write_text(
        "".join(f"void {name}(void);\n" for name in names)
        + f"void (*volatile functions[])(void) = {{{', '.join(names)}}};\n"
        + "int main(int count, char** words) { return !functions[count]; }\n"
    )
    linked = [*(part.name for part in reversed(LIBRARIES)), SUPPORT, *target.system_libraries]
    run(target.tool("c"), source, "-o", scratch / "everything", f"-L{tree / 'lib/static'}",
        *(f"-l{name}" for name in linked))


def limited_size(target: Target, tree: Path) -> int:
    return sum((tree / target.shared(name)).stat().st_size for name in ("tenon", "tenon_onnx"))


def loaded_files(target: Target, tree: Path) -> list[Path]:
    files = {tree / target.command, *(tree / target.loaded_folder).iterdir()}
    return sorted(path for path in files if path.is_file() and not path.is_symlink())


def faults(target: Target, tree: Path, scratch: Path) -> list[str]:
    found = [
        f"{path.relative_to(tree)}: {fault}"
        for path in loaded_files(target, tree)
        for fault in _loading_faults(target, tree, path)
    ]
    found += _symbol_faults(target, tree)
    if (size := limited_size(target, tree)) >= SIZE_LIMIT:
        found.append(f"the core and ONNX take {size} bytes, and must stay under {SIZE_LIMIT}")
    _link_statically(target, tree, scratch)
    return found
