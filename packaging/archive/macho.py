"""Reads and renames the symbols of a 64-bit Mach-O object, for macOS."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from symbols import INITIALIZER, Changes, StringTable, Symbols, text_at
from targets import Failure

SYMBOL = struct.Struct("<IBBHQ")
SECTION = struct.Struct("<56xIII12x")
LC_SYMTAB, LC_DYSYMTAB, LC_SEGMENT_64 = 0x2, 0xB, 0x19
S_MOD_INIT_FUNC_POINTERS = 9
N_EXT, N_TYPE, N_PEXT = 0x01, 0x0E, 0x10
N_WEAK_REF, N_WEAK_DEF = 0x40, 0x80
R_EXTERN, R_SYMBOL = 1 << 27, 0xFFFFFF


def commands(data: bytes, wanted: int) -> Iterator[int]:
    """The offsets of the load commands of one kind."""
    at = 32
    for _ in range(struct.unpack_from("<I", data, 16)[0]):
        kind, size = struct.unpack_from("<II", data, at)
        if kind == wanted:
            yield at
        at += size


class Section(NamedTuple):
    relocations_at: int
    relocations: int
    flags: int


class Symbol(NamedTuple):
    name: str
    type: int
    section: int
    description: int
    value: int

    @property
    def is_defined(self) -> bool:
        # A common symbol has no type, and its size for a value.
        return bool(self.type & N_TYPE or self.value)


class MachO:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.sections = [
            Section(*SECTION.unpack_from(data, at + 72 + index * SECTION.size))
            for at in commands(data, LC_SEGMENT_64)
            for index in range(struct.unpack_from("<I", data, at + 64)[0])
        ]
        self.entries: list[Symbol] = []
        for at in commands(data, LC_SYMTAB):
            table, count, strings = struct.unpack_from("<III", data, at + 8)
            self.entries = [
                Symbol(text_at(data, strings + name), *rest)
                for name, *rest in SYMBOL.iter_unpack(data[table:table + count * SYMBOL.size])
            ]

    def symbols(self) -> Symbols:
        kinds = [section.flags & 0xFF for section in self.sections]
        found = Symbols(has_constructor=S_MOD_INIT_FUNC_POINTERS in kinds)
        found.has_initializer = any(INITIALIZER in entry.name for entry in self.entries)
        for entry in self.entries:
            if not entry.type & N_EXT:
                continue
            if not entry.is_defined:
                (found.optional if entry.description & N_WEAK_REF else found.needed).add(entry.name)
            elif entry.description & N_WEAK_DEF or not entry.type & N_TYPE:
                found.weak.add(entry.name)
            else:
                found.strong.add(entry.name)
        return found

    def _insert_definition(self, data: bytearray) -> int:
        """Makes room after the global definitions, and returns that place among the symbols."""
        (at,) = commands(self.data, LC_DYSYMTAB)
        definitions, place = struct.unpack_from("<II", data, at + 20)
        struct.pack_into("<II", data, at + 20, definitions + 1, place + 1)
        for section in self.sections:
            for index in range(section.relocations):
                field = section.relocations_at + 8 * index + 4
                (word,) = struct.unpack_from("<I", data, field)
                if word & R_EXTERN and word & R_SYMBOL >= place:
                    struct.pack_into("<I", data, field, word + 1)
        return int(place)

    def rewritten(self, changes: Changes) -> bytes:
        (at,) = commands(self.data, LC_SYMTAB)
        table_at, count, strings_at, size = struct.unpack_from("<IIII", self.data, at + 8)
        if strings_at != table_at + count * SYMBOL.size or len(self.data) - strings_at - size > 7:
            raise Failure("an object does not end with its symbols and their names")
        data = bytearray(self.data[:table_at])

        entries = []
        for entry in self.entries:
            if entry.type & N_EXT and (new := changes.rename(entry.name)) != entry.name:
                entry = entry._replace(name=new, type=entry.type | N_PEXT * entry.is_defined)
            entries.append(entry)
        if changes.anchor:
            first = entries[[INITIALIZER in entry.name for entry in entries].index(True)]
            anchor = first._replace(name=changes.anchor, type=first.type | N_EXT | N_PEXT)
            entries.insert(self._insert_definition(data), anchor)

        strings = StringTable(b"\0")
        for name, *rest in entries:
            data += SYMBOL.pack(strings.add(name), *rest)
        strings.data += bytes(-len(strings.data) % 8)
        struct.pack_into("<III", data, at + 12, len(entries), len(data), len(strings.data))
        return bytes(data + strings.data)
