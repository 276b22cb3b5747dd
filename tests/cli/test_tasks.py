"""Runs the commands on model folders. Usage: test_tasks.py COMMAND [TEST...]. It prints TAP."""

import json
import math
import shutil
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

from test_command import ROOT, fails, main, report, succeeds, write

DATA = ROOT / "tests/data/pretrained"
# As in make_text.py.
LINES = b"The kettle is on.\nno\nA ferry left the harbour at seven\n"


def link(*names: str) -> None:
    for name in names:
        Path(Path(name).name).symlink_to(DATA / name)


def expected(key: str) -> list[float]:
    data = (DATA / "text/expected.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    first, end = json.loads(data[8:start])[key]["data_offsets"]
    return [value for value, in struct.iter_unpack("<f", data[start + first:start + end])]


def are_close(found: list[float], wanted: list[float]) -> bool:
    return all(math.isclose(a, b, abs_tol=2e-4) for a, b in zip(found, wanted, strict=True))


def piped(line: str, data: bytes = LINES) -> Any:
    write("in", data)
    with open("in", "rb") as stream:
        return json.loads(succeeds(line + " --json", stdin=stream))


def test_tokenize_takes_a_text_files_or_lines() -> None:
    link("text/embedder")
    one = report("tokenize embedder/tokenizer.json --text no")
    assert (one["ids"][0], one["tokens"][-1]) == (2, "[SEP]")
    assert succeeds("tokenize embedder --text no").split() == [str(i) for i in one["ids"]]
    rows = piped("tokenize embedder")["ids"]
    assert len(rows) == 3 and rows[1] == one["ids"]
    write("a", b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n").rstrip())
    assert report("tokenize embedder a --lines")["ids"] == rows
    assert report("tokenize embedder a")["ids"] == [2, *(i for row in rows for i in row[1:-1]), 3]
    whole = report("tokenize embedder a")["ids"]
    assert report("tokenize embedder a --input in")["ids"] == [whole, whole]


def test_embed_gives_a_row_for_each_text() -> None:
    link("text/embedder")
    rows = piped("embed embedder")["embeddings"]
    assert len(rows) == 3 and are_close(sum(rows, []), expected("embedder"))
    assert are_close([float(x) for x in succeeds("embed embedder --text no").split()], rows[1])
    assert len(report("embed embedder --text a --text=b --threads 1")["embeddings"]) == 2
    assert len(piped("embed embedder", b"a\n\nb")["embeddings"]) == 3


def test_classify_labels_texts_and_images_and_ranks() -> None:
    link("text/classifier", "text/adapter", "text/reranker", "media/vit", "media/images")
    for flags, key in (("", "classifier"), (" --adapter adapter", "adapter")):
        results = piped("classify classifier" + flags)["results"]
        assert all(row[0]["score"] >= row[1]["score"] for row in results)
        assert are_close([own["score"] for row in results for own in row if own["label"] == "glad"],
                         expected(key)[1::2])
    best = report("classify classifier --text no")["results"][0][0]
    line = succeeds("classify classifier --text no --top 1")
    assert line == f"{best['label']}\t{best['score']:.4f}\n"
    score, = report("classify reranker --query kettle --text no")["scores"]
    assert succeeds("classify reranker --query kettle --text no") == f"{score:.4f}\n"

    photos = report("classify vit images/RGB.png images/L.jpg")["results"]
    assert len(photos) == 2 and are_close([sum(own["score"] for own in photos[0])], [1])
    assert piped("classify vit", b"images/RGB.png\r\nimages/L.jpg\r\n")["results"] == photos
    fails("classify vit --text no", 2, "takes files")


def test_generate_streams_what_it_reports() -> None:
    link("text/chat")
    line = "generate chat --text kettle --max-tokens 12"
    greedy = report(line + " --temperature 0")
    assert len(greedy["ids"]) == 12 and greedy["finish_reason"] == "length"
    assert succeeds(line) == greedy["text"] + "\n"
    assert report(line + " --temperature 5 --top-k 1")["ids"] == greedy["ids"]
    drawn = [
        report(f"{line} --temperature 5 --top-p 0.9 --seed {seed}")["ids"] for seed in (1, 1, 2)]
    assert drawn[0] == drawn[1] != drawn[2]
    chats = [
        report(f"{line} --chat --temperature 1 --seed 1{more}")["ids"]
        for more in ("", " --system x")]
    assert chats[0] != chats[1]
    assert piped("generate chat --max-tokens 12", b"kettle\nno\n")["ids"][0] == greedy["ids"]
    words = report(line + " --temperature 5 --seed 1")["text"]
    letter = next(own for own in words if own.isascii() and own.isalpha())
    cut = report(f"{line} --temperature 5 --seed 1 --stop {letter}")
    assert (cut["text"], cut["finish_reason"]) == (words[:words.index(letter)], "stop")

    settings = shutil.copytree("chat", Path("beams")) / "generation_config.json"
    settings.write_text('{"num_beams": 4}')
    fails("generate beams --text a", 1, "--temperature")


def test_transcribe_gives_text_and_times() -> None:
    link("media/whisper", "media/sounds")
    found = report("transcribe whisper sounds/stereo.wav --language en --timestamps")
    assert found["language"] == "en" and found["ids"]
    lines = "".join(f"{own['start']:.2f}\t{own['end']:.2f}\t{own['text']}\n"
                    for own in found["segments"])
    assert succeeds("transcribe whisper sounds/stereo.wav --language en --timestamps") == lines
    both = report("transcribe whisper sounds/stereo.wav sounds/mono.mp3 --translate")
    assert succeeds("transcribe whisper sounds/mono.mp3 --translate") == both["text"][1] + "\n"


def test_bad_input_names_its_cause() -> None:
    link("text/embedder", "text/chat")
    write("wide", "no".encode("utf-16"))
    write("binary", b"a\0b")
    write("latin", b"caf\xe9")
    for line, status, text in [
        ("embed", 2, "FOLDER"), ("embed embedder", 2, "standard input"),
        ("embed embedder wide --text a", 2, "excludes"), ("embed embedder wide", 1, "UTF-16"),
        ("embed embedder binary", 1, "not text"), ("embed embedder latin", 1, "UTF-8"),
        ("embed embedder gone", 1, "gone"), ("embed embedder chat", 1, "directory"),
        ("embed org/name --text a", 1, "hf download"), ("generate chat --system a", 2, "--chat"),
        ("generate embedder --text a", 1, "cannot generate"),
        ("generate chat --text a --temperature -1", 2, "from 0"),
    ]:
        fails(line, status, text, stdin=subprocess.DEVNULL)


if __name__ == "__main__":
    sys.exit(main(globals()))
