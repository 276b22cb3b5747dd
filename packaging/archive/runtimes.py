"""Finds the toolchain's libraries that go into the static archive."""

import subprocess
from pathlib import Path

from targets import Failure, Target, run

GCC = ["stdc++", "gcc", "gcc_eh"]
# With its own imports, Tenon calls the UCRT even in a program that is linked to msvcrt.dll. Only
# libmingw32, which starts a program, is left to the program's compiler.
MINGW = ["winpthread", "mingwex", "ucrt", "kernel32", "advapi32", "shell32", "user32"]


def _of_gcc(target: Target, name: str) -> Path:
    path = Path(run(target.tool("cpp"), f"-print-file-name=lib{name}.a").strip())
    if not path.is_absolute():
        raise Failure(f"the compiler for {target.name} has no lib{name}.a")
    return path.resolve()


def _of_zig(target: Target, scratch: Path) -> list[Path]:
    """Zig compiles these into its cache, and names them only when it shows a link."""
    source = scratch / "empty.cpp"
    source.write_text("int main() {}\n")
    command = [target.tool("cpp"), "-v", str(source), "-o", str(scratch / "empty")]
    words = subprocess.run(command, cwd=scratch, capture_output=True, text=True).stderr.split()
    found = {Path(word).name: scratch / word for word in words}
    names = ["libc++.a", "libc++abi.a"]
    if not found.keys() >= set(names):
        raise Failure(f"Zig did not link its C++ library: {' '.join(words[-50:])}")
    return [found[name] for name in names]


def find(target: Target, linked: list[str], scratch: Path) -> list[Path]:
    """The libraries in the order of search. `linked` are those that the build names with -l."""
    if target.system == "macos":
        return _of_zig(target, scratch)
    names = GCC
    if target.system == "windows":
        names = GCC + MINGW + sorted(set(linked) - {"m", "pthread", *MINGW})
    return [_of_gcc(target, name) for name in names]
