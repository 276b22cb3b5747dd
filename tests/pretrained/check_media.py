"""Compares images, sound, ViT, ResNet and Whisper with Pillow, soundfile, soxr and transformers."""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib.cbook
import numpy as np
import soundfile
import soxr
import torch
import transformers
from huggingface_hub import snapshot_download
from media_library import RATE, Media, install_speaker, speak
from PIL import ExifTags, Image, ImageOps

TOLERANCE = 1e-4
# A name, a difference, and the most that it may be.
Comparison = tuple[str, float, float]


def relative_error(values: Any, expected: Any) -> float:
    expected = np.asarray(expected, np.float64)
    if values.shape != expected.shape:
        return float("inf")
    return float(abs(values - expected).max() / abs(expected).max())


def fetch(name: str) -> str:
    return str(snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"]))


def write_photos(folder: Path) -> list[Path]:
    """One portrait, in the forms that cameras, scanners and editors save."""
    photo = Image.open(matplotlib.cbook.get_sample_data("grace_hopper.jpg"))
    for mode in ("RGB", "L", "P", "1"):
        photo.convert(mode).save(folder / f"{mode}.png")
    for mode in ("L", "CMYK"):
        photo.convert(mode).save(folder / f"{mode}.jpg")
    for mode in ("RGBA", "LA"):
        faded = photo.convert(mode)
        faded.putalpha(ImageOps.invert(Image.radial_gradient("L").resize(photo.size)))
        faded.save(folder / f"{mode}.png")
    photo.save(folder / "progressive.jpg", progressive=True)
    for level in range(3):
        photo.resize((333, 217)).save(folder / f"subsampled-{level}.jpg", subsampling=level)
    for size in ((90, 61), (1, 1), (224, 224), (256, 700), (3000, 40), (4032, 3024)):
        photo.resize(size).save(folder / f"{size[0]}x{size[1]}.jpg")
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        photo.save(folder / f"orientation-{orientation}.jpg", exif=exif)
    photo.save(folder / "orientation-8.png", exif=exif)
    return sorted(folder.iterdir())


def image_files(tenon: Media, folder: Path) -> Iterator[Comparison]:
    for path in write_photos(folder):
        expected = transformers.image_utils.load_image(str(path))
        yield path.name, relative_error(tenon.array(tenon.image(path)), expected), 0


def processors(tenon: Media, folder: Path) -> Iterator[Comparison]:
    """Settings that the published folders lack, around a tiny ResNet."""
    photo = Image.open(matplotlib.cbook.get_sample_data("grace_hopper.jpg"))
    photos = [photo, photo.resize((401, 97)), photo.resize((5, 8))]
    tiny = shutil.copytree(Path(__file__).parent.parent / "data/pretrained/media/resnet",
                           folder / "tiny")
    cases: list[tuple[str, dict[str, Any]]] = [
        ("ViT", {}), ("ConvNext", {}), ("DeiT", {}), ("Beit", {}), ("Bit", {}),
        ("MobileNetV1", {}), ("MobileNetV2", {}),
        ("ConvNext", {"size": {"shortest_edge": 200}, "crop_pct": 0.95}),
        ("ViT", {"size": {"height": 50, "width": 333}, "resample": 0, "do_rescale": False}),
        ("ViT", {"do_resize": False, "do_normalize": False, "rescale_factor": 0.01}),
        ("ViT", {"size": [100, 60], "image_mean": 0.3, "image_std": 0.7}),
        ("Bit", {"size": 101, "crop_size": {"height": 120, "width": 64}}),
        ("Beit", {"size": 256, "do_center_crop": True, "resample": 2})]
    for name, settings in cases:
        (tiny / "preprocessor_config.json").write_text(
            json.dumps({"image_processor_type": f"{name}ImageProcessor", **settings}))
        model, peer = tenon.model(tiny), transformers.AutoImageProcessor.from_pretrained(tiny)
        error = max(relative_error(tenon.pixel_values(model, tenon.tensor(np.asarray(each))),
                                   peer(each, return_tensors="pt").pixel_values) for each in photos)
        yield " ".join([name, *settings]), error, 1e-6


def sound_files(tenon: Media, folder: Path) -> Iterator[Comparison]:
    speech, own_rate = soundfile.read(speak(folder / "speech.wav", "One, two, three, four."))
    for name, rate, channels, subtype in (
            ("a.wav", 16000, 1, None), ("b.wav", 8000, 1, "ULAW"), ("c.wav", 48000, 6, "PCM_24"),
            ("d.wav", 11025, 2, "PCM_U8"), ("e.wav", 44100, 2, "FLOAT"), ("f.flac", 96000, 2, None),
            ("g.mp3", 44100, 2, None), ("h.mp3", 22050, 1, None), ("i.ogg", 48000, 1, None)):
        frames = np.outer(soxr.resample(speech, own_rate, rate), np.linspace(0.9, 0.2, channels))
        soundfile.write(folder / name, frames, rate, subtype)
        expected = soxr.resample(
            soundfile.read(folder / name, dtype="float32", always_2d=True)[0].mean(1), rate, RATE)
        error = relative_error(tenon.array(tenon.sound(folder / name)), expected)
        yield f"{name}, {rate} Hz, {channels} channels", error, 1e-5


def classifier(tenon: Media, folder: Path, name: str) -> Iterator[Comparison]:
    snapshot = fetch(name)
    model = tenon.model(snapshot)
    processor = transformers.AutoImageProcessor.from_pretrained(snapshot)
    peer = transformers.AutoModelForImageClassification.from_pretrained(snapshot)
    paths = write_photos(folder)
    images = [tenon.image(path) for path in paths]
    wanted = processor([transformers.image_utils.load_image(str(path)) for path in paths],
                       return_tensors="pt").pixel_values
    pixels = np.concatenate([tenon.pixel_values(model, image) for image in images])
    yield f"pixel values of {len(paths)} files", relative_error(pixels, wanted), 1e-6
    logits = peer(wanted[::3]).logits
    found = tenon.run(tenon.module(model), {"pixel_values": pixels[::3]})[0]
    yield "logits", relative_error(found, logits), TOLERANCE
    found = tenon.probabilities(model, images[::3])
    yield "probabilities", relative_error(found, logits.softmax(1)), TOLERANCE
    tenon.call("pretrained_save", model, bytes(folder / "saved"))
    saved = transformers.AutoModelForImageClassification.from_pretrained(folder / "saved")
    yield "saved", relative_error(saved(wanted[:1]).logits.numpy(), logits[:1]), TOLERANCE


def whisper(tenon: Media, folder: Path, name: str, export: Path | None) -> Iterator[Comparison]:
    snapshot = fetch(name)
    model = tenon.model(export or snapshot)
    processor = transformers.AutoProcessor.from_pretrained(snapshot)
    peer = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(snapshot)
    story = tenon.array(tenon.sound(speak(folder / "story.wav")))
    german = tenon.array(tenon.sound(speak(
        folder / "german.wav", "Guten Morgen. Heute ist das Wetter sehr schön.", "de")))
    cases: tuple[tuple[str, Any, dict[str, Any]], ...] = (
            ("8 s", story[:8 * RATE], {}),
            ("20 s, timestamps", story[:20 * RATE], {"language": "en", "timestamps": True}),
            ("German", german, {}),
            ("German, translated", german, {"language": "German", "task": "translate"}),
            ("silence", np.zeros(RATE, np.float32), {}),
            (f"{len(story) // RATE} s", story, {"timestamps": True}))
    for title, samples, options in cases:
        is_long = len(samples) > 30 * RATE
        features = processor(samples, sampling_rate=RATE, return_tensors="pt", truncation=False,
                             padding="longest" if is_long else "max_length").input_features
        sound = tenon.tensor(samples)
        error = relative_error(tenon.features(model, sound), features)
        yield f"{title}: features", error, TOLERANCE
        expected = peer.generate(features, return_segments=True, language=options.get("language"),
                                 task=options.get("task"),
                                 return_timestamps=options.get("timestamps", False))
        ids = expected["sequences"][0].tolist()
        found = tenon.transcribe(model, sound, **options)
        text = processor.decode(ids, skip_special_tokens=True).strip()
        yield f"{title}: {len(ids)} tokens, and the text", (found.ids, found.text) != (ids, text), 0
        times = [min(float(segment[end]), len(samples) / RATE)
                 for segment in expected["segments"][0] for end in ("start", "end")]
        yield f"{title}: times", relative_error(np.array(found.times), times), 1e-6
        if title == "8 s" and not export:
            tokens = torch.tensor([[peer.config.decoder_start_token_id, *ids]])
            logits = peer(features, decoder_input_ids=tokens).logits
            inputs = {"input_features": tenon.features(model, sound),
                      "decoder_input_ids": tokens.numpy()}
            error = relative_error(tenon.run(tenon.module(model), inputs)[0], logits)
            yield "logits", error, TOLERANCE
            tenon.call("pretrained_save", model, bytes(folder / "saved"))
            saved = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(folder / "saved")
            again = saved(features, decoder_input_ids=tokens).logits.numpy()
            yield "saved", relative_error(again, logits), TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), metavar="FOLDER")
    parser.add_argument("--export", type=Path, metavar="FOLDER",
                        help="Optimum's export of openai/whisper-tiny, to check too")
    parser.add_argument("checks", nargs="*", metavar="CHECK", help="by default all")
    arguments = parser.parse_args()
    install_speaker()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    checks: dict[str, Any] = {
        "images": [image_files],
        "processors": [processors],
        "sound": [sound_files],
        "vit": [classifier, "google/vit-base-patch16-224"],
        "resnet": [classifier, "microsoft/resnet-50"],
        "whisper-tiny": [whisper, "openai/whisper-tiny", None],
        "whisper-base": [whisper, "openai/whisper-base", None],
    }
    if arguments.export:
        checks["export"] = [whisper, "openai/whisper-tiny", arguments.export]
    if unknown := set(arguments.checks) - set(checks):
        parser.error(f"{unknown.pop()} is none of {', '.join(checks)}")
    tenon = Media(arguments.build)
    failures = 0
    for title in arguments.checks or checks:
        check, *more = checks[title]
        with tempfile.TemporaryDirectory() as folder, torch.inference_mode(), tenon.scope():
            for name, difference, limit in check(tenon, Path(folder), *more):
                passed = difference <= limit
                failures += not passed
                print(f"{title + ', ' + name:<62}{difference:>9.2g}  of {limit:<7g}"
                      f"{'ok' if passed else 'FAILED'}", flush=True)
    sys.exit(f"{failures} comparisons failed" if failures else 0)


if __name__ == "__main__":
    main()
