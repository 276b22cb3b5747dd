"""apply_patches.py SERIES: applies Debian's patches to the sources beside this script, once."""

import subprocess
import sys
from pathlib import Path

series = Path(sys.argv[1]).resolve()
folder = Path(__file__).parent
record = folder / "applied-patches"
applied = record.read_text().split() if record.exists() else []
for name in series.read_text().split():
    if name not in applied:
        patch = ["patch", "--force", "-p1", "-i", str(series.parent / name)]
        subprocess.run(patch, cwd=folder, check=True)
        applied.append(name)
        record.write_text("\n".join(applied))
