#!/usr/bin/env python3
"""Usage: tidy.py BUILD_FOLDER SOURCE...

Runs clang-tidy from the project's root. Most of its time goes on the standard headers, so the C++
sources of one of the build's batches, or else of one target and one folder, are read as one.
"""
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path.cwd()
# clang knows neither GCC's precompiled header nor its warning. The rest names one source and its
# outputs.
UNWANTED = re.compile(r" -fpch-preprocess -include \S+| -Wno-subobject-linkage| -MD -MQ .*"
                      r"| -fvect-cost-model=\S+")
# A kernel's source is the same for all vector targets.
ONE_VECTOR_TARGET = "-DHWY_COMPILE_ONLY_EMU128"
# A source that has such a name, or lies in such a folder: its target, and Zig's headers for that.
OTHER_SYSTEMS = {"windows": ("x86_64-w64-mingw32", "any-windows-any"),
                 "macos": ("arm64-apple-macos13", "any-macos-any")}


class Job(NamedTuple):
    sources: list[Path]
    flags: tuple[str, ...]


def sources_in(file: Path) -> list[Path]:
    """The file itself, or what it includes if it is one of Meson's unity files."""
    if not re.search(r"-unity\d+\.\w+$", file.name):
        return [file.resolve()]
    return [Path(name).resolve() for name in re.findall(r"<(.*)>", file.read_text())]


def flags_for(system: str, suffix: str) -> tuple[str, ...]:
    target, headers = OTHER_SYSTEMS[system]
    zig = subprocess.check_output([ROOT / "packaging/toolchain", "macos-arm64"], text=True).strip()
    # Zig's C++ library needs a later Clang than clang-tidy is.
    library = Path(shutil.which("clang-tidy") or "").resolve().parents[1] / "include/c++/v1"
    language = ["-std=c++20", f"-isystem{library}"] if suffix == ".cpp" else []
    return (f"--target={target}", "-nostdlibinc", *language, "-idirafter",
            f"{zig}/ziglang/lib/libc/include/{headers}", "-idirafter", "/usr/include",
            *(f"-I{ROOT}/{folder}" for folder in ("include", "src", "tests")))


def plan(build: Path, wanted: set[Path]) -> list[Job]:
    batches: dict[tuple[tuple[str, ...], Path], list[Path]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(UNWANTED.sub("", entry["command"]))
        first_flag = next(i for i, word in enumerate(words) if word.startswith("-"))
        file = build / entry["file"]
        sources = sources_in(file)
        for source in sources:
            if source in wanted:
                folder = source.parent if source.suffix == ".cpp" else source
                batch = file if len(sources) > 1 else folder
                batches[tuple(words[first_flag:]), batch].append(source)
    jobs = [Job(sources, flags) for (flags, _), sources in batches.items()]
    unbuilt = wanted.difference(*batches.values())
    for system in OTHER_SYSTEMS:
        theirs = {source for source in unbuilt if system in (source.parent.name, source.stem)}
        unbuilt -= theirs
        for suffix in {source.suffix for source in theirs}:
            jobs.append(Job(sorted(source for source in theirs if source.suffix == suffix),
                            flags_for(system, suffix)))
    plain = (f"-I{ROOT}/include", "-D_XOPEN_SOURCE=700")
    jobs += [Job([source], plain) for source in sorted(unbuilt)]
    return sorted(jobs, key=lambda job: -sum(source.stat().st_size for source in job.sources))


def passes(build: Path, number: int, job: Job) -> bool:
    file = job.sources[0]
    if len(job.sources) > 1:
        file = build / f"tidy/batch{number}{file.suffix}"
        file.write_text("".join(f'#include "{source}"  // NOLINT\n' for source in job.sources))
    ours = rf"^({re.escape(str(ROOT))}/|(\.\./)+)(include|src|cuda|tests|examples)/"
    command = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy",
               f"--header-filter={ours}", str(file), "--", ONE_VECTOR_TARGET, *job.flags]
    result = subprocess.run(command, cwd=build, text=True, capture_output=True)
    if result.returncode:
        print(result.stdout + result.stderr, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    jobs = plan(build, {Path(name).resolve() for name in sys.argv[2:]})
    shutil.rmtree(build / "tidy", ignore_errors=True)
    (build / "tidy").mkdir()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda pair: passes(build, *pair), enumerate(jobs)))
    print(f"{len(sys.argv) - 2} sources in {len(jobs)} runs; {results.count(False)} failed")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
