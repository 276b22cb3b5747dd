"""Objects, and the choice that a linker makes among those of static libraries."""

from collections.abc import Iterable
from pathlib import Path

import ar
from coff import Coff
from elf import Elf
from macho import MachO
from symbols import ObjectFile
from targets import Failure


def parse(name: str, data: bytes) -> ObjectFile:
    if data.startswith(b"\x7fELF"):
        return Elf(data)
    if data.startswith(b"\xcf\xfa\xed\xfe"):
        return MachO(data)
    if data.startswith((b"\x64\x86", b"\0\0\xff\xff\x02\0")):
        return Coff(data)
    raise Failure(f"{name} is not an object file")


class Member:
    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        self.file = parse(name, data)
        self.symbols = self.file.symbols()


def read_object(path: Path) -> Member:
    return Member(path.name, path.read_bytes())


def read_library(path: Path) -> list[Member]:
    stem = path.stem.removeprefix("lib")
    return [Member(f"{stem}-{name}", data) for name, data in ar.read(path)]


def defined_by(members: Iterable[Member]) -> set[str]:
    return {name for member in members for name in member.symbols.defined}


def lacking(members: list[Member]) -> set[str]:
    """What these refer to, and do not define."""
    return {name for member in members for name in member.symbols.needed} - defined_by(members)


def choose(wanted: set[str], candidates: list[Member]) -> list[Member]:
    """The candidates that define those names, and all that they need in turn, in their order."""
    first_definer: dict[str, Member] = {}
    for member in reversed(candidates):
        first_definer |= dict.fromkeys(member.symbols.defined, member)
    chosen: set[Member] = set()
    defined: set[str] = set()
    pending = sorted(wanted)
    while pending:
        name = pending.pop()
        if name not in defined and name in first_definer:
            member = first_definer[name]
            chosen.add(member)
            defined |= member.symbols.defined
            pending += sorted(member.symbols.needed)
    return [member for member in candidates if member in chosen]
