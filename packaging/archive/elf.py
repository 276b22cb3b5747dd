"""Reads and renames the symbols of a 64-bit ELF object, for Linux."""

import struct
from typing import NamedTuple

from symbols import INITIALIZER, Changes, StringTable, Symbols, text_at

SECTION = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")
SHT_SYMTAB, SHT_INIT_ARRAY, SHT_GROUP, SHT_SYMTAB_SHNDX = 2, 14, 17, 18
STB_LOCAL, STB_GLOBAL, STB_WEAK = 0, 1, 2
STT_SECTION = 3
STV_HIDDEN = 2
SHN_COMMON, SHN_XINDEX = 0xFFF2, 0xFFFF


class Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Symbol(NamedTuple):
    name: int
    info: int
    other: int
    section: int
    value: int
    size: int

    @property
    def binding(self) -> int:
        return self.info >> 4

    def made_global(self) -> "Symbol":
        return self._replace(info=STB_GLOBAL << 4 | self.info & 15)

    def hidden(self) -> "Symbol":
        return self._replace(other=self.other & ~3 | STV_HIDDEN)


class Elf:
    def __init__(self, data: bytes) -> None:
        self.data = data
        (self.headers_at,) = struct.unpack_from("<Q", data, 0x28)
        count, titles = struct.unpack_from("<HH", data, 0x3C)
        # Numbers too large for the file's header are in the first section's.
        first = Section(*SECTION.unpack_from(data, self.headers_at))
        self.titles = first.link if titles == SHN_XINDEX else titles
        headers = data[self.headers_at:][:(count or first.size) * SECTION.size]
        self.sections = [Section(*fields) for fields in SECTION.iter_unpack(headers)]
        self.entries: list[Symbol] = []
        self.names: list[str] = []
        for table in self._of_kind(SHT_SYMTAB):
            self.entries = [Symbol(*fields) for fields in SYMBOL.iter_unpack(self._content(table))]
            strings = self._content(self.sections[table].link)
            self.names = [text_at(strings, entry.name) for entry in self.entries]

    def _of_kind(self, kind: int) -> list[int]:
        return [index for index, section in enumerate(self.sections) if section.kind == kind]

    def _content(self, index: int) -> bytes:
        section = self.sections[index]
        return self.data[section.offset:section.offset + section.size]

    def _signatures(self) -> set[int]:
        return {self.sections[group].info for group in self._of_kind(SHT_GROUP)}

    def symbols(self) -> Symbols:
        found = Symbols(has_constructor=bool(self._of_kind(SHT_INIT_ARRAY)))
        found.has_initializer = any(name.startswith(INITIALIZER) for name in self.names)
        signatures = self._signatures()
        found.groups = {self.names[index] for index in signatures} - {""}
        for name, entry in zip(self.names, self.entries):
            if entry.binding == STB_LOCAL:
                continue
            if entry.section == 0:
                (found.optional if entry.binding == STB_WEAK else found.needed).add(name)
            elif entry.binding == STB_GLOBAL and entry.section != SHN_COMMON:
                found.strong.add(name)
            else:
                found.weak.add(name)
        return found

    def _renamed_entries(self, changes: Changes, strings: StringTable) -> list[Symbol]:
        signatures = self._signatures()
        entries = []
        for index, (name, entry) in enumerate(zip(self.names, self.entries)):
            is_shared = entry.binding != STB_LOCAL or index in signatures
            if is_shared and name and (new := changes.rename(name)) != name:
                entry = entry._replace(name=strings.add(new))
                entry = entry.hidden() if entry.section else entry
            elif entry.section == 0 and name.lstrip("_").startswith(("pthread_", "sched_")):
                # libstdc++ refers to these weakly, and a static C library would leave them null.
                entry = entry.made_global()
            entries.append(entry)
        return entries

    def rewritten(self, changes: Changes) -> bytes:
        """The changed tables go at the end. A later strip drops their old copies."""
        data, sections = bytearray(self.data), list(self.sections)
        (table,) = self._of_kind(SHT_SYMTAB)
        names = sections[table].link
        strings = {index: StringTable(self._content(index)) for index in (names, self.titles)}
        contents: dict[int, bytes] = {}

        entries = self._renamed_entries(changes, strings[names])
        if changes.anchor:
            first = [name.startswith(INITIALIZER) for name in self.names].index(True)
            anchor = entries[first]._replace(name=strings[names].add(changes.anchor))
            entries.append(anchor.made_global().hidden())
            for index in self._of_kind(SHT_SYMTAB_SHNDX):
                contents[index] = self._content(index) + self._content(index)[4 * first:][:4]
        contents[table] = b"".join(SYMBOL.pack(*entry) for entry in entries)

        for index in self._of_kind(SHT_GROUP):
            # A group that is named after a section cannot be renamed, so it stops being COMDAT.
            if entries[sections[index].info].info & 15 == STT_SECTION:
                struct.pack_into("<I", data, sections[index].offset, 0)
        for index in self._of_kind(SHT_INIT_ARRAY):
            if text_at(self._content(self.titles), sections[index].name) == ".init_array":
                title = strings[self.titles].add(f".init_array.{changes.priority:05}")
                sections[index] = sections[index]._replace(name=title)

        contents |= {index: bytes(texts.data) for index, texts in strings.items()}
        for index, content in contents.items():
            data += bytes(-len(data) % 8)
            sections[index] = sections[index]._replace(offset=len(data), size=len(content))
            data += content
        for index, section in enumerate(sections):
            SECTION.pack_into(data, self.headers_at + index * SECTION.size, *section)
        return bytes(data)
