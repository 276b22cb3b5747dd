"""Installs the command, the shared libraries and the headers, with an archive's names."""

import shutil
from pathlib import Path

import binaries
from build_folder import BuildFolder
from targets import LIBRARIES, Target, run


def _write_import_library(target: Target, tree: Path, library: str, scratch: Path) -> None:
    """In Microsoft's short form, which MinGW's linker reads too."""
    file = tree / target.shared(library)
    definitions = scratch / f"{library}.def"
    exports = sorted(binaries.describe(target, file).exports)
    definitions.write_text("\n".join([f"LIBRARY {file.name}", "EXPORTS", *exports, ""]))
    run("llvm-dlltool", "-m", "i386:x86-64", "-d", definitions, "-l", tree / f"lib/{library}.lib")


def install(target: Target, build: BuildFolder, tree: Path, scratch: Path) -> None:
    run("meson", "install", "-C", build.path, "--no-rebuild", "--skip-subprojects",
        "--destdir", tree)
    shutil.rmtree(tree / "lib/pkgconfig")
    for library in LIBRARIES:
        file = tree / target.shared(library.name)
        # A zip file or a package of another language cannot hold a link to the real name.
        if file.is_symlink():
            file.resolve().replace(file)
        if target.system == "windows":
            (tree / f"lib/{library.name}.dll.a").unlink()
            _write_import_library(target, tree, library.name, scratch)
    # LLVM's strip signs a Mach-O file again, and GNU's writes a date into a Windows one.
    for name in [target.command, *(target.shared(library.name) for library in LIBRARIES)]:
        run("env", "SOURCE_DATE_EPOCH=0", target.tool("strip"), tree / name)
