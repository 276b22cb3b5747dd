"""Usage: sort_seeds.py OUTPUT FOLDER...

Copies the small files under each folder into OUTPUT/TARGET/, for the target that reads their
format. Graphs are also cut into their steps, which run far faster than whole models do.
OUTPUT/TARGET.words lists the names that the target's parser knows.
"""
import gzip
import hashlib
import json
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx_seeds

ROOT = Path(__file__).resolve().parents[2]
LARGEST = {"onnx": 8 << 10, "description": 4 << 10, "safetensors": 8 << 10, "tokenizer": 20 << 10}
SOURCES: dict[str, list[str]] = {
    "onnx": ["onnx/operators/*.cpp"], "description": ["nn/*.cpp", "graph/operators/*.cpp"],
    "safetensors": ["io/safe*.cpp"], "numpy": ["io/numpy.cpp"], "torch": ["io/torch.cpp"],
    "sizes": ["core/byte_text.cpp"], "tokenizer": ["pretrained/tokenizer/**/*.cpp"],
    "folder": ["pretrained/**/*.cpp"], "nnunet": ["segment/nnunet/*.cpp"],
    "media": [], "nifti": [], "einsum": []}
PRETRAINED = ROOT / "tests/data/pretrained"


def words_of(target: str) -> list[bytes]:
    """Gives the string literals in the target's sources that are one name."""
    text = b""
    for pattern in SOURCES[target]:
        paths = list((ROOT / "src").glob(pattern))
        if not paths:
            sys.exit(f"the target {target} takes its words from src/{pattern}, which is gone")
        text += b"".join(path.read_bytes() for path in paths)
    return sorted(set(re.findall(rb'"(\w+)"', text)))


def description_of(model: bytes) -> dict[str, Any]:
    """Gives a saved model's description, or an empty one."""
    try:
        header = json.loads(model[8:8 + int.from_bytes(model[:8], "little")])
        return dict(json.loads(header["__metadata__"]["tenon.module"]))
    except (ValueError, KeyError, TypeError, RecursionError):
        return {}


def steps_of(graph: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Gives for each step a graph of it, and of the steps and children that it needs."""
    needs: dict[str, dict[str, Any]] = {}
    for step in graph.get("steps", []):
        attributes = step.get("attributes", {}).values()
        sources = [value["from"] for value in attributes if isinstance(value, dict)]
        needed = needs[step["name"]] = {}
        for source in step.get("inputs", []) + sources:
            needed.update(needs.get(source.split(":")[0], {}))
        needed[step["name"]] = step
        paths = {entry.get("path", "").split(".")[0] for entry in needed.values()}
        tables = {key: [entry for entry in graph[key] if entry["name"] in paths]
                  for key in ("parameters", "buffers", "children") if key in graph}
        yield {"type": "Graph", **tables, "steps": list(needed.values())}


def seeds_in(path: Path) -> Iterator[tuple[str, bytes]]:
    """Gives each target's name with an input for it."""
    data = path.read_bytes()
    if path.suffix == ".onnx":
        # That one is made to reach the limit on work, which takes seconds.
        if path.stem != "exploding":
            yield from (("onnx", model) for model in [data, *onnx_seeds.nodes_of(data)])
    elif data[4:9] == b"\0\0\0\0{":
        yield "safetensors", data
        # CHECK_MODULE writes the inputs that it ran the module on beside it.
        inputs = path.with_suffix(".inputs")
        line = inputs.read_bytes() if inputs.exists() else b""
        if whole := description_of(data):
            for module in [whole, *steps_of(whole)]:
                yield "description", line + json.dumps(module, separators=(",", ":")).encode()
    elif data.startswith(b"\x80") or b"data.pkl" in data:
        yield "torch", data
    elif data.startswith((b"\x93NUMPY", b"PK")):
        yield "numpy", data


def pretrained_seeds() -> Iterator[tuple[str, bytes]]:
    text = "The cat's naïve  ﬁ İ 中文 <s>12</s> Kettle\t😀 [SEP]e\u0323\u0301"
    for path in PRETRAINED.glob("tokenizers/*.json"):
        yield "tokenizer", path.read_bytes() + text.encode()
    for path in [*PRETRAINED.glob("*/*/*"), *PRETRAINED.glob("*/*/*/*")]:
        line = f"{path.relative_to(ROOT)}\n".encode()
        if path.suffix in (".json", ".txt", ".jinja"):
            yield "folder", line + path.read_bytes()
        elif path.parent.name in ("images", "sounds"):
            yield "media", path.read_bytes()
    for template in PRETRAINED.glob("tokenizers/*.jinja"):
        jinja = template.read_text("utf-8")
        config = {"chat_template": jinja, "bos_token": "<s>",
                  "additional_special_tokens": re.findall(r"<\|\w+\|>", jinja)}
        yield "folder", (b"tests/data/pretrained/tokenizers/byte_level/tokenizer_config.json\n"
                         + json.dumps(config).encode())


def nifti(version: int, order: str, datatype: int, code: str, channels: int) -> bytes:
    """Gives a scan of 4 by 3 by 2 voxels. One channel is placed by a matrix, more by a rotation."""
    sizes = (4 if channels > 1 else 3, 4, 3, 2, channels, 1, 1, 1)
    spacing = (1, 1, 1.5, 3, 1, 1, 1, 1)
    forms = (1, int(channels == 1))
    matrices = (0, 0, 1, 5, 6, 7, -1, 0, 0, 5, 0, 1.5, 0, 6, 0, 0, 3, 7)
    bits = 8 * struct.calcsize(code)
    if version == 1:
        header = struct.pack(order + "i36x8h14x2h2x11f132x2h18f16x8s", 348, *sizes, datatype, bits,
                             *spacing, 352, 1, 0, *forms, *matrices, b"n+1")
    else:
        header = struct.pack(order + "i8s2h8q24x8dq2d152x2i18d48x", 540, b"n+2\0\r\n\x1a\n",
                             datatype, bits, *sizes, *spacing, 544, 2, -1, *forms, *matrices)
    return header + struct.pack(f"{order}{24 * channels}{code}", *range(24 * channels))


def segment_seeds() -> Iterator[tuple[str, bytes]]:
    for path in ROOT.glob("tests/data/nnunet/*/*.json"):
        compact = json.dumps(json.loads(path.read_bytes()), separators=(",", ":"))
        yield "nnunet", f"{path.relative_to(ROOT)}\n{compact}".encode()
    for version in (1, 2):
        for datatype, code in ((2, "B"), (4, "h"), (16, "f"), (64, "d"), (1024, "q")):
            yield "nifti", nifti(version, "<", datatype, code, 1)
        yield "nifti", nifti(version, "<", 512, "H", 2)
        yield "nifti", nifti(version, ">", 8, "i", 1)
    yield "nifti", gzip.compress(nifti(1, "<", 4, "h", 1), mtime=0)


def all_seeds(folders: list[Path]) -> Iterator[tuple[str, bytes]]:
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        yield from seeds_in(path)
    yield from pretrained_seeds()
    yield from segment_seeds()
    for equation in ("bij,bjk->bik", "ii", "...ij, ...jk", "i,j,k->kji", "a...a,B->...", "iji->j"):
        yield "einsum", equation.encode()
    for word in words_of("onnx"):
        if word[:1].isupper():
            yield from (("onnx", model) for model in onnx_seeds.plain_uses(word))
    suite = (ROOT / "tests/core/test_buffer.c").read_bytes()
    for size in re.findall(rb'\{"([0-9][^"]*)", ', suite):
        yield "sizes", size


def main() -> None:
    output, *folders = map(Path, sys.argv[1:])
    for target in SOURCES:
        (output / target).mkdir(parents=True)
        (output / f"{target}.words").write_bytes(b"\n".join(words_of(target)))
    for target, data in all_seeds(folders):
        if len(data) <= LARGEST.get(target, 16 << 10):
            (output / target / hashlib.sha1(data).hexdigest()).write_bytes(data)


if __name__ == "__main__":
    main()
