"""What Meson's build folder says about the project, and about how each library is linked."""

import json
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from targets import Failure, run


@dataclass
class Link:
    """The inputs of a shared library."""

    objects: list[Path] = field(default_factory=list)
    # Static libraries of which every member is linked.
    whole: list[Path] = field(default_factory=list)
    # Static libraries that are searched: Tenon's own, and those of the subprojects.
    own: list[Path] = field(default_factory=list)
    dependencies: list[Path] = field(default_factory=list)
    # The toolchain's libraries, named as after -l.
    system: list[str] = field(default_factory=list)


class BuildFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        if not (path / "build.ninja").exists():
            raise Failure(f"{path} is not a build folder")
        self.version = str(self._info("intro-projectinfo")["version"])
        self.source = Path(self._info("meson-info")["directories"]["source"])

    def _info(self, name: str) -> Any:
        return json.loads((self.path / "meson-info" / f"{name}.json").read_text())

    def link_command(self, library: str) -> list[str]:
        (file,) = (
            Path(target["filename"][0])
            for target in self._info("intro-targets")
            if target["name"] == library and target["type"] == "shared library"
        )
        steps = run("ninja", "-t", "compdb", "-x", "cpp_LINKER", "cpp_LINKER_RSP", cwd=self.path)
        (command,) = (s["command"] for s in json.loads(steps) if self.path / s["output"] == file)
        return shlex.split(command)

    def link(self, library: str) -> Link:
        link = Link()
        inside_whole, previous = False, ""
        for word in self.link_command(library)[1:]:
            path = self.path / word
            if word.endswith("-whole-archive"):
                inside_whole = word == "-Wl,--whole-archive"
            elif word.startswith("-Wl,-force_load,"):
                link.whole.append(self.path / word.split(",")[2])
            elif word.startswith("-l"):
                link.system.append(word[2:])
            elif word.startswith("-") or word.endswith(".dll.a"):
                pass
            elif path.suffix in (".o", ".obj"):
                link.objects.append(path)
            elif path.suffix == ".a":
                if not path.is_relative_to(self.path):
                    link.system.append(path.stem.removeprefix("lib"))
                elif inside_whole or previous == "-Wl,-force_load":
                    link.whole.append(path)
                elif path.is_relative_to(self.path / "subprojects"):
                    link.dependencies.append(path)
                else:
                    link.own.append(path)
            previous = word
        return link
