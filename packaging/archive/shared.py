"""Installs the command, the shared libraries and the headers, with an archive's names."""

import shutil
from pathlib import Path

import binaries
from build_folder import BuildFolder
from static import SUPPORT
from targets import LIBRARIES, Library, Target, run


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


def _link_from_static(target: Target, tree: Path, library: Library) -> None:
    """Zig's linker takes no list of exports, and would export operator new among others."""
    file, static = tree / target.shared(library.name), tree / "lib/static"
    chain = {part.name: part.needs for part in LIBRARIES}
    needed, name = [], library.needs
    while name:
        needed.append(tree / target.shared(name))
        name = chain[name]
    run(
        target.tool("c"), "-shared", "-o", file, "-install_name", f"@rpath/{file.name}",
        "-compatibility_version", "1", "-current_version", "1",
        "-Wl,-dead_strip,-headerpad_max_install_names,-rpath,@loader_path",
        f"-Wl,-force_load,lib{library.name}.a", f"lib{SUPPORT}.a", *needed, cwd=static,
    )


def _drop_build_run_paths(target: Target, file: Path) -> None:
    """On macOS, Meson leaves those that lead to the libraries in the build folder."""
    editor = Path(run("llvm-config", "--bindir").strip(), "llvm-install-name-tool")
    for folder in binaries.describe(target, file).run_paths:
        if folder not in ("@loader_path", "@loader_path/../lib"):
            run(editor, "-delete_rpath", folder, file)


def finish(target: Target, tree: Path) -> None:
    """Strips what was installed, once the static libraries are there."""
    if target.system == "macos":
        for library in LIBRARIES:
            _link_from_static(target, tree, library)
        _drop_build_run_paths(target, tree / target.command)
    # LLVM's strip signs a Mach-O file again, and GNU's writes a date into a Windows one.
    options = ["-S", "-x"] if target.system == "macos" else ["--strip-all"]
    for name in [target.command, *(target.shared(library.name) for library in LIBRARIES)]:
        run("env", "SOURCE_DATE_EPOCH=0", target.tool("strip"), *options, tree / name)
