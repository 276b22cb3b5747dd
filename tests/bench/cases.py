"""The workloads and their targets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from workload import Workload, convolution

OTHER_BUILD = "other build"
TENON = "Tenon"
PYTORCH = "PyTorch"
ONNX_RUNTIME = "ONNX Runtime"
TENSORFLOW = "TensorFlow"
OPENVINO = "OpenVINO"
NCNN = "ncnn"
PEERS = (PYTORCH, ONNX_RUNTIME, TENSORFLOW, OPENVINO, NCNN)

CONV_PASSES = ("forward", "input-gradient", "weight-gradient")


class Method(Enum):
    """How a case is measured. measure.py has a function for each."""

    SPEED = auto()
    SPEED_AND_BANDWIDTH = auto()
    SPEED_AND_MEMORY = auto()
    SCALING = auto()
    DENORMALS = auto()
    BACKGROUND = auto()
    START = auto()
    SIZE = auto()


@dataclass(frozen=True)
class Case:
    name: str
    work: Workload
    target: float | None
    peers: tuple[str, ...] = (PYTORCH, ONNX_RUNTIME)
    method: Method = Method.SPEED


# The least geometric mean of the cases whose names start with each key.
MEAN_TARGETS = {
    "conv3d/forward": 3.5,
    "conv3d/input-gradient": 2.5,
    "conv3d/weight-gradient": 2.5,
    "conv2d/forward": 2.0,
    "conv2d/input-gradient": 1.5,
    "conv2d/weight-gradient": 1.5,
    "other": 1.0,
    "onnx": 1.2,
}
MEMCPY_TARGET = 0.8
MEMORY_TARGET = 2.0
TEN_TIMES_THE_VOXELS = "128x128x160"
WITHOUT_LAYOUT = ("minilm", "pinn", "gan", "gpt")


def conv_case(name: str, work: Workload, conv_pass: str, target: float | None) -> Case:
    # ONNX has no operator for a weight gradient.
    peers = (PYTORCH,) if conv_pass == "weight-gradient" else (PYTORCH, ONNX_RUNTIME)
    return Case(name, work.changed(**{"pass": conv_pass}), target, peers)


def custom_cases(work: Workload) -> list[Case]:
    label = f"{work['batch']}x{work['in']}-{work['out']}@{work['size']}-k{work['kernel']}"
    for key in ("stride", "dilation", "groups"):
        label += f"-{key[0]}{work[key]}" if work[key] != "1" else ""
    return [conv_case(f"custom/{each}/{label}", work, each, None) for each in CONV_PASSES]


def _convolutions() -> Iterator[Case]:
    for each in CONV_PASSES:
        for channels, n in ((16, 96), (32, 64), (64, 32), (128, 16), (256, 8)):
            work = convolution(f"in={channels} size={n}x{n}x{n}")
            yield conv_case(f"conv3d/{each}/{channels}@{n}", work, each, 1.2)
    for each in CONV_PASSES:
        for batch in (1, 8):
            for channels, n in ((64, 56), (128, 28), (256, 14), (512, 7)):
                work = convolution(f"batch={batch} in={channels} size={n}x{n}")
                yield conv_case(f"conv2d/{each}/b{batch}-{channels}@{n}", work, each, 0.95)
    for name, shape in {
        "1x1": "batch=8 in=256 out=64 size=56x56 kernel=1",
        "7x7-from-3": "batch=8 in=3 out=64 size=224x224 kernel=7 stride=2",
        "3x3x3-from-1": "in=1 out=16 size=64x64x64",
        "stride-2": "batch=8 in=64 out=128 size=56x56 stride=2",
        "dilation-2": "batch=8 in=128 size=28x28 dilation=2",
        "depthwise-3x3": "batch=8 in=144 groups=144 size=56x56",
        "depthwise-5x5": "batch=8 in=240 groups=240 size=28x28 kernel=5",
    }.items():
        yield conv_case(f"other/{name}", convolution(shape), "forward", 0.8)
    # These settings describe the forward convolution, so `in` and `size` are the result's.
    for name, shape in {
        "4x4-stride-2": "in=128 out=256 size=32x32 kernel=4 stride=2",
        "3x3-stride-1": "in=64 out=64 size=56x56 kernel=3 stride=1",
        "3x3-stride-2": "in=64 out=64 size=112x112 kernel=3 stride=2",
    }.items():
        work = Workload.parse(f"backprop-input batch=8 {shape} dilation=1 groups=1")
        yield Case(f"backprop-input/{name}", work, 1.3, (PYTORCH, ONNX_RUNTIME, TENSORFLOW))


def _padding_and_pooling() -> Iterator[Case]:
    for name, layer, target, method in (
        ("pad", "pad padding=1", 1.0, Method.SPEED_AND_BANDWIDTH),
        ("pool-2-2", "pool kernel=2 stride=2 padding=0", 2.0, Method.SPEED_AND_BANDWIDTH),
        ("pool-3-1", "pool kernel=3 stride=1 padding=1", 2.0, Method.SPEED),
    ):
        for each, peers in (("forward", (PYTORCH, ONNX_RUNTIME)), ("backward", (PYTORCH,))):
            text = f"{layer} pass={each} batch=1 in=32 out=32 size=96x96x96 dilation=1"
            yield Case(f"{name}/{each}", Workload.parse(text), target, peers, method)


def _network(model: str, mode: str, batch: int) -> Workload:
    shape = {"unet": "in=1 size=64x64x64", "nnunet": "in=1 size=96x96x96",
             "minilm": "size=128"}.get(model, "in=3 size=224x224")
    return Workload.parse(f"{mode} model={model} batch={batch} {shape}")


def _runtimes(model: str, batch: int) -> tuple[str, ...]:
    suits_ncnn = batch == 1 and model.startswith(("resnet", "mobilenet", "efficientnet"))
    return (ONNX_RUNTIME, OPENVINO, *[NCNN] * suits_ncnn)


def _networks() -> Iterator[Case]:
    yield Case("unet/train", _network("unet", "train", 1), 2.5, (PYTORCH,), Method.SPEED_AND_MEMORY)
    yield Case("unet/infer", _network("unet", "infer", 1), 3.0,
               (PYTORCH, *_runtimes("unet", 1)))
    for model, target in (("resnet18", 1.5), ("resnet50", 1.2), ("minilm", 1.0)):
        for batch in (1, 8):
            yield Case(f"{model}/infer/b{batch}", _network(model, "infer", batch), target,
                       (PYTORCH, *_runtimes(model, batch)))
    yield Case("resnet18/train/b16", _network("resnet18", "train", 16), 1.5, (PYTORCH,))


def _small_models() -> Iterator[Case]:
    for model, batch, width in (("pinn", 256, 32), ("gan", 256, 128), ("gpt", 12, 128)):
        work = Workload.parse(f"{model} model={model} batch={batch} size={width}")
        yield Case(f"{model}/train", work, 1.5, (PYTORCH,))
        yield Case(f"{model}/train, PyTorch compiled", work.changed(compiled=1), 1.0, (PYTORCH,))


def _onnx_models() -> Iterator[Case]:
    def case(group: str, model: str, exporter: str, batch: int) -> Case:
        work = Workload("onnx", _network(model, "infer", batch).changed(exporter=exporter).settings)
        return Case(f"{group}/{model}", work, 0.95, _runtimes(model, batch))

    exported = ("resnet50", "mobilenet_v3_large", "efficientnet_b0", "convnext_tiny", "vit_b_16",
                "unet")
    for model in exported:
        yield case("onnx", model, "torchscript", 1)
    yield case("onnx", "minilm", "published", 1)
    for model in exported:
        newer = case("onnx-dynamo-b4", model, "dynamo", 4)
        # OpenVINO 2026.5 cannot open this export, which has sequence operators.
        yield replace(newer, peers=(ONNX_RUNTIME,)) if model == "convnext_tiny" else newer
    for model in ("resnet50", "vit_b_16", "minilm"):
        full = case("onnx-int16", model, "published" if model == "minilm" else "torchscript", 1)
        yield replace(full, work=full.work.changed(precision="int16"), target=1.6)
    yield replace(case("patch", "nnunet", "torchscript", 1), target=6.0, peers=(PYTORCH,))


def _properties() -> Iterator[Case]:
    for mode in ("train", "infer"):
        yield Case(f"voxels-x10/{mode}", _network("unet", mode, 1), 12.0, (), Method.SCALING)
    for model in ("resnet18", "minilm"):
        yield Case(f"denormals/{model}", _network(model, "infer", 1), 1.1, (), Method.DENORMALS)
    for model, mode in (("unet", "train"), ("unet", "infer"), ("resnet18", "infer")):
        work = _network(model, mode, 1).changed(background="zero")
        yield Case(f"zero-background/{model}/{mode}", work, 1.1, (), Method.BACKGROUND)
    yield Case("call", Workload("call"), 5.0, (PYTORCH,))
    yield Case("start", _network("resnet18", "infer", 1), 20.0, method=Method.START)
    yield Case("size", Workload("size"), 8e6, (PYTORCH,), Method.SIZE)


CASES = [*_convolutions(), *_padding_and_pooling(), *_networks(), *_small_models(),
         *_onnx_models(), *_properties()]

# A layer takes about as long as a few waits for the GPU, so one wait ends this many steps.
QUEUED_LAYER_STEPS = 20


def _cuda_cases() -> Iterator[Case]:
    for case in _padding_and_pooling():
        yield Case(case.name, case.work, None, method=Method.SPEED_AND_BANDWIDTH)
    yield Case("unet/train", _network("unet", "train", 1), 1.0)
    resnet = _network("resnet18", "infer", 1)
    yield Case("resnet18/infer/b1", resnet, 2.0)
    yield Case("resnet18/infer/b1, PyTorch graphed", resnet.changed(graph=1), None)


CUDA_CASES = list(_cuda_cases())


def on_cuda(case: Case, precision: str, emulator: bool) -> Case:
    """The emulator only shows that a case works, which a small input does sooner."""
    work = case.work.changed(device="cuda", precision=precision)
    if emulator and case in CUDA_CASES:
        work = work.changed(size="16x16x16" if len(work.size) == 3 else "64x64")
    if "model" not in work.settings:
        work = work.changed(queued=2 if emulator else QUEUED_LAYER_STEPS)
    return replace(case, work=work, peers=(PYTORCH,))


def _onnx_input_gradients(work: Workload) -> tuple[str, ...]:
    """At stride 1 an input gradient is also a convolution by the flipped weights."""
    padding = work.per_axis("padding") if work.kind == "conv" else work.same_padding[1]
    axes = zip(padding, *map(work.per_axis, ("kernel", "stride", "dilation")))
    if work["groups"] != "1" or any(s > 1 or p > d * (k - 1) for p, k, s, d in axes):
        return ("transposed",)
    # ConvTranspose unfolds a whole volume at once, which takes gigabytes.
    return ("flipped",) if len(work.size) == 3 else ("flipped", "transposed")


def setups(system: str, work: Workload) -> tuple[str, ...]:
    """The ways that a system can run a workload. Each is timed, and the best one counts."""
    both_layouts = ("contiguous", "channels-last")
    has_layout = work.kind != "call" and work.settings.get("model") not in WITHOUT_LAYOUT
    if system == TENON:
        if work.kind == "conv" and work.number("in") >= 8:
            return ("channels-last",)
        return both_layouts if work.kind in ("conv", "pad", "pool") else ("contiguous",)
    if system in (OPENVINO, NCNN):
        return ("default",)
    if system == TENSORFLOW:
        return ("eigen", "onednn")
    if system == ONNX_RUNTIME:
        if work.kind == "backprop-input" or work.settings.get("pass") == "input-gradient":
            return _onnx_input_gradients(work)
        return ("default",) if has_layout else ("default", "fused-attention")
    if not has_layout or (work.kind == "conv" and len(work.size) == 1):
        return ("contiguous",)
    if work.on_cuda and work.kind == "conv":
        return both_layouts
    if work.kind == "train" and not work.on_cuda:
        return (*both_layouts, "compiled")
    if work.kind in ("infer", "onnx") or (work.kind == "conv" and work["pass"] == "forward"):
        return (*both_layouts, "prepacked")
    return both_layouts
