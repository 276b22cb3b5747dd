"""Links a private OpenBLAS for Linux from the static one, with only what Tenon calls."""

import re
from pathlib import Path
from typing import NamedTuple

import ar
from members import Member, defined_by
from symbols import Changes
from targets import PACKAGING, Failure, Target, run

# OpenBLAS has a table of kernels for each kind of processor. These rare kinds use another's.
SUBSTITUTES = {
    "CORE2": "PRESCOTT",
    "BARCELONA": "PRESCOTT",
    "BULLDOZER": "SANDYBRIDGE",
    "PILEDRIVER": "SANDYBRIDGE",
    "STEAMROLLER": "SANDYBRIDGE",
    "EXCAVATOR": "HASWELL",
    # These two add only bfloat16.
    "COOPERLAKE": "SKYLAKEX",
    "SAPPHIRERAPIDS": "SKYLAKEX",
    "EMAG8180": "ARMV8",
    "THUNDERX": "ARMV8",
    "THUNDERX2T99": "ARMV8",
    "THUNDERX3T110": "ARMV8",
    "TSV110": "ARMV8",
    # The SVE kernels give a wrong Cholesky factor where vectors have 512 bits. These use NEON.
    **dict.fromkeys(["A64FX", "ARMV8SVE", "ARMV9SME", "NEOVERSEN2", "NEOVERSEV1"], "NEOVERSEN1"),
}
# The kernels for complex numbers, extended precision and bfloat16, which only those tables name.
UNUSED_KERNEL = re.compile(r"i?[czqx]\w+_[A-Z0-9]+|sb\w+_[A-Z0-9]+")


class StaticOpenblas(NamedTuple):
    code: Path
    # Defines the core's find_function.
    table: Path


def _called_functions(source: Path) -> list[str]:
    text = "".join(path.read_text() for path in sorted(source.glob("src/cpu/*/*.cpp")))
    blas = re.findall(r"\bTN_FUNCTION\(\w+, (\w*blas_\w+)\)", text)
    lapack = re.findall(r'\blapack\("(\w+)"', text)
    if not blas or not lapack:
        raise Failure("the calls of BLAS and LAPACK were not found in src/cpu/")
    return sorted({*blas, *(f"{kind}{stem}_" for kind in "sd" for stem in lapack)})


def _replacements(library: Path, scratch: Path) -> list[Path]:
    """Members that name no rare processor and no unused kernel, to link before the library."""
    members = [
        Member(name, data)
        for name, data in ar.read(library)
        if name.startswith(("dynamic", "setparam_"))
    ]
    tables = {f"gotoblas_{rare}": f"gotoblas_{usual}" for rare, usual in SUBSTITUTES.items()}

    def rename(name: str) -> str:
        is_unused = UNUSED_KERNEL.fullmatch(name)
        return "tenon_unused_kernel" if is_unused else tables.get(name, name)

    kept = [member for member in members if not defined_by([member]) & tables.keys()]
    for member in kept:
        (scratch / member.name).write_bytes(member.file.rewritten(Changes(rename, priority=0)))
    return [scratch / member.name for member in kept]


def _compile_table(target: Target, functions: list[str], source: Path, table: Path) -> None:
    lines = [
        "#include <cstring>",
        '#include "cpu/gemm/openblas.h"',
        *(f'extern "C" void {name}();' for name in functions),
        "void* tenon::cpu::blas::find_function(const char* name) {",
        *(f'if (!std::strcmp(name, "{name}")) return (void*){name};' for name in functions),
        "return nullptr; }",
    ]
    table.with_suffix(".cpp").write_text("\n".join(lines))
    run(target.tool("cpp"), "-std=c++20", "-O2", "-fPIC", f"-I{source / 'src'}", "-c",
        table.with_suffix(".cpp"), "-o", table)


def make(target: Target, prefix: Path, source: Path, shared: Path, scratch: Path) -> StaticOpenblas:
    """Writes the shared library, and returns the objects for the static one."""
    (library,) = prefix.glob("lib/libopenblasp-r*.a")
    functions = _called_functions(source)
    surroundings = PACKAGING / "openblas/surroundings.c"
    cc, made = target.tool("c"), StaticOpenblas(scratch / "openblas.o", scratch / "table.o")

    run(cc, "-O2", "-fPIC", "-c", surroundings, "-o", scratch / "surroundings.o")
    run(
        cc, "-r", "-nostdlib", "-Wl,--gc-sections,--wrap=getenv", "-o", made.code,
        *(f"-Wl,--require-defined={name}" for name in functions),
        scratch / "surroundings.o", *_replacements(library, scratch), library,
    )
    run(
        target.tool("objcopy"), "--strip-debug", "--remove-section=.comment", made.code,
        *(f"--keep-global-symbol={name}" for name in functions),
    )

    exports = scratch / "openblas.map"
    exports.write_text(f"{{ global: {'; '.join(functions)}; local: *; }};")
    run(
        cc, "-shared", "-s", "-static-libgcc", "-pthread", made.code, "-lm", "-o", shared,
        f"-Wl,-soname={shared.name},--version-script={exports},-Bsymbolic,--gc-sections",
        "-Wl,--no-undefined,-z,noexecstack",
    )
    _compile_table(target, functions, source, made.table)
    return made
