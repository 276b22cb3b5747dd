"""The conda-forge packages that a lock file pins, and their licences."""

import hashlib
import json
from pathlib import Path

from targets import PACKAGING, ROOT, Failure, Target, run

PLATFORMS = {
    "linux-x86_64": "linux-64",
    "linux-aarch64": "linux-aarch64",
    "windows-x86_64": "win-64",
    "macos-arm64": "osx-arm64",
}


def install_openblas(target: Target) -> Path:
    """Returns the folder of the target's OpenBLAS, with only the packages that are pinned."""
    lock = (PACKAGING / "openblas" / f"{target.name}.lock").read_text()
    name = f"openblas-{target.name}-{hashlib.sha256(lock.encode()).hexdigest()[:8]}"
    # The solver wants to know a version of macOS, which it cannot find out here.
    installer = ["env", "CONDA_OVERRIDE_OSX=13.0", str(ROOT / "scripts/conda-environment")]
    options = ["--no-deps", f"--platform={PLATFORMS[target.name]}"]
    return Path(run(*installer, name, *lock.split(), *options).strip())


def licenses(prefix: Path, package: str) -> Path:
    """A package's folder of licences, which stays in micromamba's cache and is not installed."""
    for path in sorted(prefix.glob(f"conda-meta/{package}-[0-9]*.json")):
        folder = Path(json.loads(path.read_text())["extracted_package_dir"], "info/licenses")
        if folder.is_dir():
            return folder
    raise Failure(f"the licences of {package} are not in micromamba's cache: remove {prefix}")
