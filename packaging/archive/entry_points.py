"""The one member of a static library that has public names.

Each tn_* function in it jumps to the real one. It also refers to every member that has a
constructor, since a linker would drop those that only register a kernel or a file format.
"""

from pathlib import Path

from targets import Target, run


def _function(target: Target, name: str, real: str) -> list[str]:
    jump = "jmp" if target.cpu == "x86_64" else "b"
    body = [f".globl {name}", ".p2align 2", f"{name}:", f"{jump} {real}"]
    if target.system == "linux":
        # In a section of its own, a function that the program never calls can be dropped.
        section = f'.section .text.{name},"ax",%progbits'
        return [section, f".type {name},%function", *body, f".size {name},.-{name}"]
    if target.system == "windows":
        return [f'.section .text${name},"x"', f".def {name}; .scl 2; .type 32; .endef", *body]
    return [".text", *body]


def assemble(target: Target, functions: dict[str, str], anchors: list[str], scratch: Path) -> bytes:
    lines = [line for name, real in functions.items() for line in _function(target, name, real)]
    lines += [".data", ".p2align 3", "constructors:", *(f".quad {name}" for name in anchors)]
    if target.system == "linux":
        lines.append('.section .note.GNU-stack,"",%progbits')
    elif target.system == "macos":
        lines.append(".subsections_via_symbols")
    (scratch / "entry_points.s").write_text("\n".join(lines) + "\n")
    run(target.tool("c"), "-g0", "-c", "entry_points.s", "-o", "entry_points.o", cwd=scratch)
    return (scratch / "entry_points.o").read_bytes()
