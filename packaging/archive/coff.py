"""Reads and renames the symbols of a COFF object from MinGW, for Windows."""

import struct
from typing import NamedTuple

from symbols import INITIALIZER, Changes, StringTable, Symbols, text_at
from targets import Failure

SECTION_SIZE = 40
LNK_COMDAT = 0x1000
EXTERNAL, STATIC, FILE, WEAK_EXTERNAL = 2, 3, 103, 105


class Section(NamedTuple):
    name: str
    is_comdat: bool

    @property
    def group(self) -> str:
        """GNU's linker merges .text$NAME, .pdata$NAME and the like by their names."""
        return self.name.partition("$")[2] if self.is_comdat else ""


class Symbol(NamedTuple):
    name: str
    value: int
    section: int
    type: int
    storage: int
    # The auxiliary records, each as large as a symbol's.
    extra: bytes


class Coff:
    def __init__(self, data: bytes) -> None:
        self.data = data
        # A "big" object has another header, and 32-bit section numbers.
        is_big = data.startswith(b"\0\0\xff\xff")
        self.record = struct.Struct("<8sIiHBB" if is_big else "<8sIhHBB")
        self.headers_at, self.count_at = (56, 52) if is_big else (20, 12)
        (sections,) = struct.unpack_from("<44xI" if is_big else "<2xH", data)
        self.table_at, count = struct.unpack_from("<II", data, self.count_at - 4)
        self.strings = data[self.table_at + count * self.record.size:]

        self.sections = [self._section(index) for index in range(sections)]
        # By the index that relocations use, which counts the auxiliary records too.
        self.entries: dict[int, Symbol] = {}
        index = 0
        while index < count:
            at = self.table_at + index * self.record.size
            name, value, section, kind, storage, extras = self.record.unpack_from(data, at)
            extra = data[at + self.record.size:at + (1 + extras) * self.record.size]
            self.entries[index] = Symbol(self._name(name), value, section, kind, storage, extra)
            index += 1 + extras

    def _name(self, field: bytes) -> str:
        if field[:4] != bytes(4):
            return field.rstrip(b"\0").decode()
        offset = int.from_bytes(field[4:8], "little")
        return text_at(self.strings, offset) if offset else ""

    def _section(self, index: int) -> Section:
        at = self.headers_at + index * SECTION_SIZE
        field, flags = struct.unpack_from("<8s28xI", self.data, at)
        name = field.rstrip(b"\0").decode()
        if name.startswith("/"):
            name = text_at(self.strings, int(name[1:]))
        return Section(name, bool(flags & LNK_COMDAT))

    def symbols(self) -> Symbols:
        found = Symbols(groups={section.group for section in self.sections} - {""})
        found.has_constructor = any(part.name.startswith(".ctors") for part in self.sections)
        found.has_initializer = any(e.name.startswith(INITIALIZER) for e in self.entries.values())
        for entry in self.entries.values():
            if entry.storage == WEAK_EXTERNAL:
                fallback = self.entries[int.from_bytes(entry.extra[:4], "little")]
                (found.weak if fallback.section > 0 else found.optional).add(entry.name)
            elif entry.storage != EXTERNAL:
                continue
            elif entry.section == 0:
                (found.weak if entry.value else found.needed).add(entry.name)
            elif entry.section > 0 and self.sections[entry.section - 1].is_comdat:
                found.weak.add(entry.name)
            else:
                found.strong.add(entry.name)
        return found

    def _renamed_section(self, section: Section, changes: Changes) -> str:
        if section.name == ".ctors":
            # These run from the highest number down.
            return f".ctors.{65535 - changes.priority:05}"
        if section.group:
            return section.name.removesuffix(section.group) + changes.rename(section.group)
        return section.name

    def _packed(self, entry: Symbol, strings: StringTable) -> bytes:
        name, extra = entry.name.encode(), entry.extra
        if len(name) > 8:
            name = struct.pack("<II", 0, strings.add(entry.name))
        if entry.storage == FILE:
            # A source's name may be in the old table of strings, and nothing needs it.
            extra = b"source".ljust(len(extra), b"\0")[:len(extra)]
        extras = len(extra) // self.record.size
        fields = (entry.value, entry.section, entry.type, entry.storage)
        return self.record.pack(name, *fields, extras) + extra

    def rewritten(self, changes: Changes) -> bytes:
        data, strings = bytearray(self.data[:self.table_at]), StringTable(bytes(4))
        titles = [self._renamed_section(section, changes) for section in self.sections]
        for index, title in enumerate(titles):
            field = title if len(title) <= 8 else f"/{strings.add(title)}"
            if len(field) > 8:
                raise Failure("the names of an object's sections take more than 10 MB")
            struct.pack_into("8s", data, self.headers_at + index * SECTION_SIZE, field.encode())

        entries = []
        for entry in self.entries.values():
            if entry.storage in (EXTERNAL, WEAK_EXTERNAL):
                entry = entry._replace(name=changes.rename(entry.name))
            elif entry.section > 0 and entry.storage == STATIC:
                section = self.sections[entry.section - 1]
                if entry.name == section.name:
                    entry = entry._replace(name=titles[entry.section - 1])
                elif entry.name == section.group:
                    entry = entry._replace(name=changes.rename(entry.name))
            entries.append(entry)
        if changes.anchor:
            first = [entry.name.startswith(INITIALIZER) for entry in entries].index(True)
            anchor = entries[first]._replace(name=changes.anchor, storage=EXTERNAL, extra=b"")
            entries.append(anchor)

        table = b"".join(self._packed(entry, strings) for entry in entries)
        struct.pack_into("<I", data, self.count_at, len(table) // self.record.size)
        struct.pack_into("<I", strings.data, 0, len(strings.data))
        return bytes(data + table + strings.data)
