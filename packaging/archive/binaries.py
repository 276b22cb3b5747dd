"""What a linked library or program gives to the loader, and asks of it."""

import hashlib
import re
import struct
from dataclasses import dataclass, field
from pathlib import Path

import macho
from targets import Target, run

LC_CODE_SIGNATURE = 0x1D
CODE_DIRECTORY = 0xFADE0C02
UNIVERSAL_FILE_OF_ONE = b"\xca\xfe\xba\xbe\0\0\0\1"


@dataclass
class Binary:
    exports: set[str]
    needs: list[str]
    run_paths: list[str] = field(default_factory=list)
    # Such as GLIBC_2.17.
    symbol_versions: set[str] = field(default_factory=set)


def _lines(pattern: str, text: str) -> list[str]:
    return re.findall(pattern, text, re.MULTILINE)


def _elf(path: Path) -> Binary:
    headers = run("llvm-objdump", "--private-headers", path)
    symbols = run("llvm-nm", "--dynamic", "--defined-only", "--extern-only", path)
    return Binary(
        # The absolute symbols are the names of versions.
        exports=set(_lines(r"^\w+ [^A] ([^@\s]+)", symbols)),
        needs=_lines(r"^ +NEEDED +(\S+)", headers),
        run_paths=[p for paths in _lines(r"^ +R\w*PATH +(.+)", headers) for p in paths.split(":")],
        symbol_versions=set(_lines(r"^ +0x\w+ 0x\w+ \d+ (\S+)", headers)),
    )


def _pe(path: Path) -> Binary:
    exports = run("llvm-readobj", "--coff-exports", path)
    imports = run("llvm-readobj", "--coff-imports", path)
    return Binary(set(_lines(r"^ +Name: (\S+)", exports)), _lines(r"^ +Name: (\S+)", imports))


def _macho(path: Path) -> Binary:
    headers = run("llvm-objdump", "--macho", "--private-headers", path)
    exports = run("llvm-objdump", "--macho", "--exports-trie", path)
    return Binary(
        exports=set(_lines(r"^0x\w+ +_(\S+)", exports)),
        needs=_lines(r"cmd LC_(?:LOAD|LOAD_WEAK|REEXPORT)_DYLIB\n.*\n +name (.+) \(", headers),
        run_paths=_lines(r"cmd LC_RPATH\n.*\n +path (.+) \(", headers),
    )


def describe(target: Target, path: Path) -> Binary:
    return {"linux": _elf, "windows": _pe, "macos": _macho}[target.system](path)


def is_signed(path: Path) -> bool:
    """Whether a Mach-O file's signature has the hashes of its pages, as macOS requires on Arm."""
    data = path.read_bytes()
    if data.startswith(UNIVERSAL_FILE_OF_ONE):
        data = data[struct.unpack_from(">I", data, 16)[0]:]
    matches = []
    for command in macho.commands(data, LC_CODE_SIGNATURE):
        (start,) = struct.unpack_from("<I", data, command + 8)
        for index in range(struct.unpack_from(">I", data, start + 8)[0]):
            at = start + struct.unpack_from(">I", data, start + 16 + 8 * index)[0]
            if struct.unpack_from(">I", data, at)[0] != CODE_DIRECTORY:
                continue
            first, end, size, kind, shift = struct.unpack_from(">16xI12xIBBxB", data, at)
            pages = (data[p:min(p + (1 << shift), end)] for p in range(0, end, 1 << shift))
            method = "sha1" if kind == 1 else "sha256"
            hashes = b"".join(hashlib.new(method, page).digest()[:size] for page in pages)
            matches.append(end == start and data.startswith(hashes, at + first))
    return bool(matches) and all(matches)
