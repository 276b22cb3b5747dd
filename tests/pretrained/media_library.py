"""The calls of media.h through ctypes, and speech to try them on."""

import ctypes
import subprocess
import sys
from ctypes import c_bool, c_char_p, c_double, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

sys.path.append(str(Path(__file__).resolve().parent.parent / "onnx"))
from library import Array, Tenon  # noqa: E402

RATE = 16000
STORY = """The ferry left the harbour at seven in the morning. Most of the passengers stayed inside,
because the wind was cold. A woman in a red coat stood at the rail and counted the islands. She had
made this journey every summer since she was a child. Her brother was waiting on the other side with
a small blue car. They drove along the coast and talked about the old house. The roof needed work,
and the garden was full of tall grass. In the afternoon they opened all the windows and carried the
chairs outside. A neighbour came over with bread and fresh fish. He told them that the winter had
been long, and that the school would close next year. After dinner they walked down to the water.
The sun was still high above the hills. Nobody said a word for a long time. Then it began to rain,
and they ran back to the kitchen to make some tea. The next day they bought paint and new boards in
the village. The work took them three weeks, and they enjoyed every day of it."""


class Transcript(NamedTuple):
    ids: list[int]
    text: str
    language: str
    times: list[float]


class Media(Tenon):
    def __init__(self, build: Path) -> None:
        self.core = ctypes.CDLL(str(build / "src/pretrained/libtenon_pretrained.so.1"))
        self.core.tn_error_message.restype = c_char_p
        self.core.tn_string_data.restype = c_char_p
        self.core.tn_tensors_data.restype = c_void_p
        self.core.tn_ints_data.restype = ctypes.POINTER(c_int64)
        self.core.tn_doubles_data.restype = ctypes.POINTER(c_double)
        self.owned = []

    def model(self, folder: str | Path, how: str = "open") -> c_void_p:
        return self.make("pretrained", f"pretrained_{how}", str(folder).encode(), None)

    def module(self, model: c_void_p) -> c_void_p:
        return self.make("module", "pretrained_module", model)

    def image(self, path: Path) -> c_void_p:
        return self.make("tensor", "image_load", bytes(path))

    def sound(self, path: Path) -> c_void_p:
        return self.make("tensor", "audio_load", bytes(path), c_int64(RATE), None)

    def pixel_values(self, model: c_void_p, image: c_void_p) -> Array:
        return self.array(self.make("tensor", "pretrained_prepare_images", model,
                                    (c_void_p * 1)(image), c_size_t(1)))

    def probabilities(self, model: c_void_p, images: list[c_void_p]) -> Array:
        return self.array(self.make("tensor", "pretrained_classify_images", model,
                                    (c_void_p * len(images))(*images), c_size_t(len(images)), None))

    def features(self, model: c_void_p, sound: c_void_p) -> Array:
        return self.array(
            self.make("tensor", "pretrained_prepare_audio", model, sound, c_int64(RATE)))

    def transcribe(self, model: c_void_p, sound: c_void_p, language: str | None = None,
                   timestamps: bool = False, task: str = "transcribe") -> Transcript:
        name = "pretrained_transcribe" if task == "transcribe" else "pretrained_translate_speech"
        transcript = self.make("transcript", name, model, sound, c_int64(RATE),
                               language and language.encode(), c_bool(timestamps), None)

        def text(part: str) -> str:
            string = self.make("string", f"transcript_{part}", transcript)
            return str(self.core.tn_string_data(string).decode())

        def numbers(kind: str, part: str) -> Any:
            handle = self.make(kind, f"transcript_{part}", transcript)
            count = self.get(c_size_t, f"{kind}_size", handle)
            return getattr(self.core, f"tn_{kind}_data")(handle)[:count]

        return Transcript(numbers("ints", "ids"), text("text"), text("language"),
                          numbers("doubles", "times"))


def install_speaker() -> None:
    subprocess.run(["bash", "-c", ". scripts/common.sh && install_packages espeak-ng"], check=True,
                   cwd=Path(__file__).resolve().parents[2], stdout=sys.stderr)


def speak(path: Path, text: str = STORY, voice: str = "en-us") -> Path:
    """Writes a WAV file of 22,050 frames a second, with Debian's espeak-ng."""
    subprocess.run(["espeak-ng", "-v", voice, "-s", "150", "-w", path, " ".join(text.split())],
                   check=True)
    return path
