"""Times the transcription of a minute of speech by Whisper, in Tenon and in CTranslate2.

Both go from samples to tokens, greedily and with timestamps, in the same windows. CTranslate2 has
no loop over windows and no spectrogram, so it gets them here, the spectrogram from PyTorch. Each
side runs in a process of its own, in turns.
"""

import argparse
import difflib
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from ctypes import c_int32, c_int64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import snapshot_download

sys.path.append(str(Path(__file__).resolve().parent.parent / "pretrained"))
media = importlib.import_module("media_library")

TARGET = 1.3
WINDOW = 3000
INT8_WEIGHTS = 2
# The model, and its weights. Frozen ones are those of tn_pretrained_open_frozen, against float32.
ROWS = {f"whisper-{size}/{weights}": (f"openai/whisper-{size}", weights)
        for size in ("tiny", "base") for weights in ("float32", "frozen", "int8")}
Job = Callable[[], list[int]]


def tenon_job(build: Path, folder: str, weights: str, samples: Any, threads: int) -> Job:
    tenon = media.Media(build)
    tenon.call("device_set_threads", c_void_p(), c_int64(threads))
    model = tenon.model(folder, "open_frozen" if weights == "frozen" else "open")
    if weights == "int8":
        tenon.call("module_quantize", tenon.module(model), c_int32(INT8_WEIGHTS))
    sound = tenon.tensor(samples)
    return lambda: list(tenon.transcribe(model, sound, "en", True).ids)


def peer_job(folder: str, weights: str, samples: Any, threads: int) -> Job:
    ctranslate2 = importlib.import_module("ctranslate2")
    import torch
    import transformers

    # Idle threads of PyTorch would spin beside CTranslate2's.
    torch.set_num_threads(1)
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as converted:
        ctranslate2.converters.TransformersConverter(folder).convert(converted, force=True)
        model = ctranslate2.models.Whisper(converted, intra_threads=threads,
                                           compute_type=weights.replace("frozen", "float32"))
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)
    settings = json.loads(Path(folder, "generation_config.json").read_text())
    prompt = [settings["decoder_start_token_id"], settings["lang_to_id"]["<|en|>"],
              settings["task_to_id"]["transcribe"]]
    zero = settings["no_timestamps_token_id"] + 1

    def run() -> list[int]:
        features = extractor(samples, sampling_rate=media.RATE, truncation=False, padding="longest",
                             return_tensors="np").input_features
        written, first = [], 0
        while first < features.shape[2]:
            window = features[:, :, first:first + WINDOW]
            window = np.pad(window, ((0, 0), (0, 0), (0, WINDOW - window.shape[2])))
            ids = model.generate(ctranslate2.StorageView.from_array(np.ascontiguousarray(window)),
                                 [prompt], beam_size=1)[0].sequences_ids[0]
            pairs = [i for i in range(1, len(ids)) if min(ids[i - 1:i + 1]) >= zero]
            is_finished = not pairs or ids[-2] < zero <= ids[-1]
            written += ids if is_finished else ids[:pairs[-1] + 1]
            first += WINDOW if is_finished else 2 * (ids[pairs[-1] - 1] - zero)
        return written

    return run


def serve(side: str, row: str, arguments: argparse.Namespace) -> None:
    """Runs the job once for each line of input, and answers with its time and its tokens."""
    name, weights = ROWS[row]
    folder = snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    tenon = media.Media(arguments.build)
    with tempfile.TemporaryDirectory() as scratch:
        samples = tenon.array(tenon.sound(media.speak(Path(scratch, "story.wav"))))
    assert len(samples) >= 60 * media.RATE
    inputs = (folder, weights, samples[:60 * media.RATE], arguments.threads)
    job = tenon_job(arguments.build, *inputs) if side == "tenon" else peer_job(*inputs)
    for _ in sys.stdin:
        start = time.perf_counter()
        ids = job()
        print(json.dumps([time.perf_counter() - start, ids]), flush=True)


def turn(worker: "subprocess.Popen[str]") -> Any:
    assert worker.stdin and worker.stdout
    print(file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline() or sys.exit("a worker failed"))


def measure(row: str, arguments: argparse.Namespace) -> str:
    def start(side: str) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            [sys.executable, __file__, "--build", arguments.build, "--threads",
             str(arguments.threads), "--serve", side, row],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
            env={**os.environ, "HF_HUB_DISABLE_PROGRESS_BARS": "1"})

    with start("tenon") as tenon, start("peer") as peer:
        ours, theirs = turn(tenon)[1], turn(peer)[1]
        # The two round their weights to 8 bits in different ways.
        likeness = difflib.SequenceMatcher(None, ours, theirs, autojunk=False).ratio()
        if likeness < (0.8 if ROWS[row][1] == "int8" else 1):
            sys.exit(f"{row}: only {likeness:.0%} of the tokens agree")
        turns = [(turn(tenon)[0], turn(peer)[0]) for _ in range(arguments.turns)]
    own, other = (statistics.median(times) for times in zip(*turns))
    return (f"| transcribing a minute, {row}, {len(ours)} tokens | {own * 1e3:.0f} ms "
            f"| CTranslate2: {other * 1e3:.0f} ms | {other / own:.2f} | ≥ {TARGET} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), metavar="FOLDER")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}")
    arguments = parser.parse_args()
    if arguments.serve:
        return serve(arguments.serve, arguments.rows[0], arguments)
    media.install_speaker()
    for row in ROWS:
        if not arguments.rows or any(row.startswith(wanted) for wanted in arguments.rows):
            print(measure(row, arguments), flush=True)


if __name__ == "__main__":
    main()
