"""What the three formats of object file have in common."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

# Compilers give this name to the function that constructs a file's global objects.
INITIALIZER = "_GLOBAL__sub_I"


@dataclass
class Symbols:
    """The names through which an object meets others."""

    strong: set[str] = field(default_factory=set)
    # Definitions of which a linker keeps one copy, such as those of templates.
    weak: set[str] = field(default_factory=set)
    needed: set[str] = field(default_factory=set)
    # Weak references, for which a linker does not search a library.
    optional: set[str] = field(default_factory=set)
    # The keys of COMDAT sections, by which a linker finds copies to discard.
    groups: set[str] = field(default_factory=set)
    has_constructor: bool = False
    # False where the only constructors are functions with GCC's attribute of that name.
    has_initializer: bool = False

    @property
    def defined(self) -> set[str]:
        return self.strong | self.weak


@dataclass(frozen=True)
class Changes:
    # Maps the name of a global symbol or a group, and returns one that is to stay as it is.
    rename: Callable[[str], str]
    # When the object's constructors run, as in GCC's init_priority. Mach-O has no such order.
    priority: int
    # A new global name for the object's initializer.
    anchor: str | None = None


class ObjectFile(Protocol):
    def symbols(self) -> Symbols: ...

    def rewritten(self, changes: Changes) -> bytes: ...


def text_at(data: bytes, start: int) -> str:
    return data[start:data.index(b"\0", start)].decode()


class StringTable:
    """Names that end in a zero byte, each stored once."""

    def __init__(self, start: bytes) -> None:
        self.data = bytearray(start)
        self._offsets: dict[str, int] = {}

    def add(self, name: str) -> int:
        if name not in self._offsets:
            self._offsets[name] = len(self.data)
            self.data += name.encode() + b"\0"
        return self._offsets[name]
