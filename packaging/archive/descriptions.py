"""Writes the files that describe an archive to pkg-config, to CMake and to its reader."""

from pathlib import Path
from string import Template

from static import SUPPORT
from targets import LIBRARIES, PACKAGING, Library, Target


def _pkg_config(target: Target, version: str, library: Library, tree: Path, static: bool) -> None:
    def package(name: str) -> str:
        return name.replace("_", "-") + ("-static" if static else "")

    linked = [library.name]
    if static and not library.needs:
        linked += [SUPPORT, *target.system_libraries]
    lines = [
        "prefix=${pcfiledir}/../..",
        "includedir=${prefix}/include",
        "libdir=${prefix}/lib" + ("/static" if static else ""),
        "",
        f"Name: {package(library.name)}",
        f"Description: {library.description}",
        f"Version: {version}",
        *([f"Requires: {package(library.needs)}"] if library.needs else []),
        "Libs: -L${libdir} " + " ".join(f"-l{name}" for name in linked),
        "Cflags: -I${includedir}",
    ]
    (tree / f"lib/pkgconfig/{package(library.name)}.pc").write_text("\n".join(lines) + "\n")


def _fill(template: Path, file: Path, **values: str) -> None:
    class AtSigns(Template):
        delimiter = "@"

    file.write_text(AtSigns(template.read_text()).substitute(values))


def write(target: Target, version: str, tree: Path) -> None:
    (tree / "lib/pkgconfig").mkdir()
    for library in LIBRARIES:
        for static in (False, True):
            _pkg_config(target, version, library, tree, static)
    templates = PACKAGING / "templates"
    _fill(
        templates / "static-targets.cmake",
        tree / "lib/cmake/tenon/static-targets.cmake",
        system_libraries=" ".join(target.system_libraries),
    )
    _fill(
        templates / "README.md",
        tree / "README.md",
        version=version,
        target=target.name,
        command=target.command,
        loaded_folder=target.loaded_folder,
        openblas=target.openblas,
        system_notes=(templates / f"{target.system}.md").read_text().strip(),
    )
