"""What differs between the targets: the names of files, and the tools that make them."""

import ast
import configparser
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

PACKAGING = Path(__file__).resolve().parent.parent
ROOT = PACKAGING.parent


class Failure(Exception):
    """Ends the packaging with a message."""


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """Returns what a command prints. Its complaints go to the terminal."""
    done = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise Failure(f"{command[0]} failed with status {done.returncode}")
    return done.stdout


@dataclass(frozen=True)
class Library:
    name: str
    description: str
    # The library that it calls. That one's own needs follow.
    needs: str | None


# A library comes after those that it needs.
LIBRARIES = [
    Library("tenon", "Neural networks behind a stable C ABI", None),
    Library("tenon_onnx", "Opens ONNX models as Tenon modules", "tenon"),
    Library("tenon_segment", "Reads medical scans, and segments them", "tenon"),
    Library("tenon_pretrained", "Runs and fine-tunes Hugging Face folders", "tenon_onnx"),
]


@dataclass(frozen=True)
class Target:
    name: str

    @property
    def system(self) -> str:
        return self.name.split("-")[0]

    @property
    def cpu(self) -> str:
        return self.name.split("-")[1]

    @property
    def loaded_folder(self) -> str:
        """Where an archive has its shared libraries."""
        return "bin" if self.system == "windows" else "lib"

    @property
    def command(self) -> str:
        return "bin/tenon.exe" if self.system == "windows" else "bin/tenon"

    @property
    def system_libraries(self) -> list[str]:
        """What a static link needs beside the archive's own libraries."""
        return ["pthread", "dl", "m"] if self.system == "linux" else []

    @property
    def symbol_prefix(self) -> str:
        return "_" if self.system == "macos" else ""

    def shared(self, library: str) -> str:
        """A shared library's path in an archive."""
        forms = {"linux": "lib/lib{}.so.1", "macos": "lib/lib{}.1.dylib", "windows": "bin/{}.dll"}
        return forms[self.system].format(library)

    @property
    def openblas(self) -> str:
        return self.shared("tenon_openblas").replace(".1", "")

    @cached_property
    def toolchain(self) -> Path:
        return Path(run(PACKAGING / "toolchain", self.name).strip())

    def tool(self, name: str) -> str:
        """A program that the cross file names, such as c, cpp, ar or strip."""
        cross = configparser.ConfigParser(interpolation=None)
        cross.read(self.toolchain / "cross.ini")
        value = ast.literal_eval(cross["binaries"][name])
        return str(value[-1] if isinstance(value, list) else value)
