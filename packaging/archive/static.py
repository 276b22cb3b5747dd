"""Makes the static libraries, in which only the tn_* functions have their own names.

Every other global gets the name of its library as a suffix, so it meets nothing of the program's.
"""

from collections.abc import Callable
from pathlib import Path

import ar
import entry_points
import runtimes
from build_folder import BuildFolder, Link
from members import Member, choose, defined_by, lacking, read_library, read_object
from openblas_linux import StaticOpenblas
from symbols import Changes
from targets import LIBRARIES, Failure, Target, run

SUPPORT = "tenon_support"
# The build's library whose one function finds OpenBLAS at run time.
OPENBLAS_LOADER = "libopenblas_loader.a"
# Constructors run from this priority up: the dependencies', then each library's, and only then the
# program's, which may call Tenon. Protobuf uses 101 and 102.
FIRST_PRIORITY = 200


def _own_members(link: Link, openblas: StaticOpenblas | None) -> list[Member]:
    members = [read_object(path) for path in link.objects]
    for path in link.whole:
        if openblas and path.name == OPENBLAS_LOADER:
            members.append(read_object(openblas.table))
        else:
            members += read_library(path)
    searched = [member for path in dict.fromkeys(link.own) for member in read_library(path)]
    return members + choose(lacking(members), searched)


def _suffixed(members: list[Member], library: str) -> dict[str, str]:
    names = defined_by(members).union(*(member.symbols.groups for member in members))
    # The program's own C++ library must not answer a weak reference either.
    for member in members:
        names |= {name for name in member.symbols.optional if name.startswith(("_Z", "__Z"))}
    return {name: f"{name}.{library}" for name in names}


def _renamer(names: dict[str, str]) -> Callable[[str], str]:
    return lambda name: names.get(name, name)


class Writer:
    def __init__(self, target: Target, folder: Path, scratch: Path, support: list[Member]) -> None:
        self.target, self.folder, self.scratch, self.support = target, folder, scratch, support
        self.support_names = _suffixed(support, SUPPORT) | runtimes.PROGRAMS_OWN

    def _write(self, library: str, members: list[tuple[str, bytes]]) -> None:
        path = self.folder / f"lib{library}.a"
        ar.write(self.target, path, members)
        run(self.target.tool("strip"), "--strip-debug", "-D", path)

    def write_support(self) -> None:
        changes = Changes(_renamer(self.support_names), FIRST_PRIORITY)
        self._write(SUPPORT, [(m.name, m.file.rewritten(changes)) for m in self.support])

    def write_library(self, library: str, members: list[Member], priority: int) -> None:
        # Two of Tenon's libraries may use one name for different things, so each has its own
        # suffix. But an inline function or a type of a dependency must stay one with it.
        strong = {name for member in members for name in member.symbols.strong}
        own = _suffixed(members, library)
        names = own | self.support_names | {name: own[name] for name in strong}
        prefix = self.target.symbol_prefix
        contents, anchors = [], []
        for index, member in enumerate(members):
            anchor = None
            if member.symbols.has_initializer:
                anchor = f"{prefix}initializer_{index}.{library}"
                anchors.append(anchor)
            elif member.symbols.has_constructor:
                if not member.symbols.strong:
                    raise Failure(f"{member.name} has a constructor, and no name to keep it by")
                anchors.append(names[max(member.symbols.strong)])
            data = member.file.rewritten(Changes(_renamer(names), priority, anchor))
            contents.append((member.name, data))
        public = {name: names[name] for name in sorted(strong) if name.startswith(f"{prefix}tn_")}
        entries = entry_points.assemble(self.target, public, anchors, self.scratch)
        self._write(library, [("entry_points.o", entries), *contents])


def make(
    target: Target, build: BuildFolder, folder: Path, scratch: Path, openblas: StaticOpenblas | None
) -> None:
    links = {library.name: build.link(library.name) for library in LIBRARIES}
    own = {name: _own_members(link, openblas) for name, link in links.items()}

    paths = [path for link in links.values() for path in link.dependencies]
    linked = [name for link in links.values() for name in link.system]
    candidates = [read_object(openblas.code)] if openblas else []
    candidates += [member for path in dict.fromkeys(paths) for member in read_library(path)]
    candidates += runtimes.read(target, linked, scratch)
    wanted = {name for members in own.values() for name in lacking(members)}

    writer = Writer(target, folder, scratch, choose(wanted, candidates))
    writer.write_support()
    for index, (library, members) in enumerate(own.items()):
        writer.write_library(library, members, FIRST_PRIORITY + 1 + index)
