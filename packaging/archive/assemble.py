"""assemble.py TARGET BUILD OUTPUT: makes a target's archive in OUTPUT from a finished build."""

import shutil
import sys
import tempfile
from pathlib import Path

import compress
import conda
import descriptions
import licenses
import openblas
import shared
import static
import verify
from build_folder import BuildFolder
from targets import Failure, Target


def fill(target: Target, build: BuildFolder, tree: Path, scratch: Path) -> None:
    prefix = conda.install_openblas(target)
    shared.install(target, build, tree, scratch)
    static_openblas = openblas.add(target, prefix, build.source, tree, scratch)
    static.make(target, build, tree / "lib/static", scratch, static_openblas)
    shared.finish(target, tree)
    descriptions.write(target, build.version, tree)
    licenses.add(target, build.source, prefix, tree / "share/licenses")


def report(target: Target, tree: Path) -> None:
    files = [*verify.loaded_files(target, tree), *sorted(tree.glob("lib/static/*"))]
    sizes = {str(path.relative_to(tree)): path.stat().st_size for path in files}
    sizes["the core and ONNX together"] = verify.limited_size(target, tree)
    for name, size in sizes.items():
        print(f"{size / 1e6:8.2f} MB  {name}", flush=True)


def assemble(target: Target, build: BuildFolder, output: Path) -> None:
    tree = output / f"tenon-{build.version}-{target.name}"
    file = output / (tree.name + (".zip" if target.system == "windows" else ".tar.xz"))
    file.unlink(missing_ok=True)
    if tree.exists():
        shutil.rmtree(tree)
    with tempfile.TemporaryDirectory() as scratch:
        fill(target, build, tree, Path(scratch))
        report(target, tree)
        if faults := verify.faults(target, tree, Path(scratch)):
            raise Failure("\n  ".join([f"{tree} is not fit to ship:", *faults]))
    compress.pack(tree, file)
    print(f"{file.stat().st_size / 1e6:8.2f} MB  {file}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    try:
        assemble(Target(sys.argv[1]), BuildFolder(Path(sys.argv[2])), Path(sys.argv[3]).resolve())
    except (Failure, OSError) as failure:
        sys.exit(f"{sys.argv[1]}: {failure}")
