"""Reads the toolchain's libraries that go into the static archive."""

import subprocess
from pathlib import Path

from members import Member, read_library, read_object
from symbols import Changes
from targets import PACKAGING, Failure, Target, run

GCC = ["stdc++", "gcc", "gcc_eh"]
# With its own imports, Tenon calls the UCRT even in a program that is linked to msvcrt.dll. Only
# libmingw32, which starts a program, is left to the program's compiler.
MINGW = ["winpthread", "mingwex", "ucrt", "kernel32", "advapi32", "shell32", "user32"]
FIND_FRAME = "_Unwind_Find_FDE"
# References to the program's symbols, by the names that they have until ours are out of the way.
PROGRAMS_OWN = {"program_find_frame": FIND_FRAME}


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


def _with_frame_fallback(target: Target, members: list[Member], scratch: Path) -> list[Member]:
    """Sends the unwinder's searches for a frame through find_frame.c."""
    fallback = scratch / "find_frame.o"
    run(target.tool("c"), "-O2", "-fPIC", "-c", PACKAGING / "archive/find_frame.c", "-o", fallback)
    changes = Changes(lambda name: "find_frame" if name == FIND_FRAME else name, priority=0)
    return [read_object(fallback)] + [
        Member(m.name, m.file.rewritten(changes)) if FIND_FRAME in m.symbols.needed else m
        for m in members
    ]


def read(target: Target, linked: list[str], scratch: Path) -> list[Member]:
    """The members in the order of search. `linked` are the libraries that the build names."""
    if target.system == "macos":
        paths = _of_zig(target, scratch)
    elif target.system == "windows":
        others = sorted(set(linked) - {"m", "pthread", *MINGW})
        paths = [_of_gcc(target, name) for name in GCC + MINGW + others]
    else:
        paths = [_of_gcc(target, name) for name in GCC]
    members = [member for path in paths for member in read_library(path)]
    return _with_frame_fallback(target, members, scratch) if target.system == "linux" else members
