"""Reads and writes static libraries."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from targets import Failure, Target, run

HEADER_SIZE = 60


def read(path: Path) -> Iterator[tuple[str, bytes]]:
    """The names and contents of the members of a GNU, thin or BSD archive."""
    data = path.read_bytes()
    thin = data.startswith(b"!<thin>\n")
    if not thin and not data.startswith(b"!<arch>\n"):
        raise Failure(f"{path} is not a static library")
    long_names = b""
    at = 8
    while at < len(data):
        name = data[at:at + 16].decode().rstrip()
        size = int(data[at + 48:at + 58])
        at += HEADER_SIZE
        is_table = name in ("/", "//", "/SYM64/")
        stored = size if is_table or not thin else 0
        content = data[at:at + stored]
        at += stored + stored % 2
        if name == "//":
            long_names = content
        elif name.startswith("#1/"):
            length = int(name[3:])
            name, content = content[:length].rstrip(b"\0").decode(), content[length:]
        elif not is_table and name.startswith("/"):
            start = int(name[1:].split()[0])
            name = long_names[start:long_names.index(b"/\n", start)].decode()
        if not is_table and not name.startswith("__.SYMDEF"):
            name = name.rstrip("/")
            yield Path(name).name, (path.parent / name).read_bytes() if thin else content


def write(target: Target, path: Path, members: Iterable[tuple[str, bytes]]) -> None:
    """Writes the members in their order, with no dates or owners."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        names = []
        for name, content in members:
            while Path(folder, name).exists():
                name = f"_{name}"
            Path(folder, name).write_bytes(content)
            names.append(name)
        run(target.tool("ar"), "qcsD", path, *names, cwd=Path(folder))
