"""Operators and forms that ONNX's node tests leave out, with ONNX Runtime's stored answers.

Run this file with onnxruntime installed to store the answers again.
"""

import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper

from corner_cases import Case
from library import Array

ANSWERS = Path(__file__).resolve().parents[1] / "data/onnx/runtime_answers.npz"
# A name, a model, and its inputs.
Problem = tuple[str, Any, list[Array]]
# This generator's stream never changes.
RANDOM = np.random.RandomState(0)


def reals(*shape: int) -> Array:
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def codes(*shape: int, dtype: Any = np.uint8) -> Array:
    """Signed ones are small, since ONNX Runtime's AVX2 kernel saturates on the full range."""
    low, high = (0, 256) if dtype == np.uint8 else (-60, 60)
    return np.asarray(RANDOM.randint(low, high, shape), dtype)


def scales(*shape: int) -> Array:
    return np.asarray(RANDOM.uniform(0.01, 0.03, shape), np.float32)


def int32(*values: Any) -> Array:
    return np.array(values, np.int32)


class Fixed:
    """An input that is an initializer."""

    def __init__(self, array: Any) -> None:
        self.array = np.asarray(array)


def quantized(*shape: int, dtype: Any = np.uint8) -> list[Any]:
    """Codes, with their scale and zero point."""
    return [codes(*shape, dtype=dtype), *grid(dtype)]


def grid(dtype: Any = np.uint8, scale: float = 1) -> list[Any]:
    return [Fixed(scales() * np.float32(scale)), Fixed(dtype(120 if dtype == np.uint8 else 3))]


def node(op: str, inputs: list[Any], outputs: str = "y", /, **attributes: Any) -> Problem:
    """`op` starts with a dot if it is ONNX Runtime's own. An input or output may be left out."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    given = [(name, x) for name, x in zip(names, inputs) if isinstance(x, np.ndarray)]
    fixed = [numpy_helper.from_array(x.array, name)
             for name, x in zip(names, inputs) if isinstance(x, Fixed)]
    results = outputs.split(",")
    graph = helper.make_graph(
        [helper.make_node(op.lstrip("."), names, results,
                          domain="com.microsoft" if op[0] == "." else "", **attributes)], "g",
        [helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
         for name, x in given], [onnx.ValueInfoProto(name=name) for name in results if name], fixed)
    model = helper.make_model(graph, ir_version=10, opset_imports=[
        helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)])
    return f"{op} {attributes or ''}", model, [x for _, x in given]


def recurrent_problems() -> Iterator[Problem]:
    for op, gates, outputs in [("RNN", 1, "y,h"), ("GRU", 3, "y,h"), ("LSTM", 4, "y,h,c")]:
        for way, count in [("forward", 1), ("reverse", 1), ("bidirectional", 2)]:
            weights = [Fixed(reals(count, 3 * gates, 2)), Fixed(reals(count, 3 * gates, 3)),
                       Fixed(reals(count, 6 * gates))]
            states = [reals(count, 2, 3) for _ in outputs.split(",")[1:]]
            own: dict[str, Any] = {"hidden_size": 3, "direction": way}
            if op == "GRU":
                own["linear_before_reset"] = 1
            yield node(op, [reals(4, 2, 2), *weights, None, *states], outputs, **own)
            yield node(op, [reals(4, 2, 2), *weights, int32(2, 4), *states], outputs, **own)
        yield node(op, [reals(4, 2, 2), *weights], outputs, hidden_size=3, direction=way, clip=0.4)
    yield node("LSTM", [reals(4, 2, 2), *weights, None, None, None, Fixed(reals(2, 9))], outputs,
               hidden_size=3, direction=way, input_forget=1, activation_alpha=[0.3, 0.1, 0.7],
               activation_beta=[0.4],
               activations=["HardSigmoid", "LeakyRelu", "Softsign", "Sigmoid", "Elu", "Tanh"])
    yield node("RNN", [reals(4, 2, 2), Fixed(reals(1, 3, 2)), Fixed(reals(1, 3, 3))], hidden_size=3,
               activations=["Relu"])


def detection_problems() -> Iterator[Problem]:
    corners = np.sort(RANDOM.uniform(-3, 22, (9, 2, 2)), 1).reshape(9, 4).astype(np.float32)
    images = RANDOM.randint(0, 2, 9)
    for mode in ("avg", "max"):
        for samples, corner_rule in [(0, "half_pixel"), (2, "output_half_pixel")]:
            yield node("RoiAlign", [reals(2, 3, 9, 10), corners, images], mode=mode,
                       output_height=2,
                       output_width=3, sampling_ratio=samples, spatial_scale=0.5,
                       coordinate_transformation_mode=corner_rule)
    yield node("MaxRoiPool", [reals(2, 3, 9, 10), np.c_[images.astype(np.float32), corners]],
               pooled_shape=[2, 3], spatial_scale=0.5)
    yield node("NonMaxSuppression", [np.stack([corners, corners[::-1]]), reals(2, 3, 9),
                                     np.array([4]), np.float32([0.2]), np.float32([-0.5])])


def signal_problems() -> Iterator[Problem]:
    # A power of two, a product of small primes, one of large primes, and a prime.
    for length in (256, 210, 67 * 2, 131):
        yield node("DFT", [reals(1, length, 2)])
        yield node("DFT", [reals(2, length, 1)], onesided=1)
    yield node("DFT", [reals(1, 90, 2), np.array(70)], inverse=1)
    yield node("STFT", [reals(2, 60, 1), np.array(7), reals(20)])


def quantized_problems() -> Iterator[Problem]:
    for dtype in (np.uint8, np.int8):
        x = quantized(2, 3, 4, 4, dtype=dtype)
        other = quantized(3, 1, 4, dtype=dtype)
        yield node(".QLinearAdd", [*x, *other, *grid(dtype, 2)])
        yield node(".QLinearMul", [*x, *other, *grid(dtype, 2)])
        yield node(".QLinearSigmoid", [*x, *grid(dtype)])
        yield node(".QLinearLeakyRelu", [*x, *grid(dtype)], alpha=0.1)
        yield node(".QLinearConcat", [*grid(dtype), *x, *quantized(2, 1, 4, 4, dtype=dtype)],
                   axis=1)
        yield node(".QLinearWhere", [reals(4) > 0, *x, *other, *grid(dtype)])
        yield node(".QLinearAveragePool", [*x, *grid(dtype)], kernel_shape=[3, 3], pads=[1] * 4)
        for last in (0, 1):
            yield node(".QLinearGlobalAveragePool", [*x, *grid(dtype)], channels_last=last)
    weight = [Fixed(codes(4, 3, 3, 3, dtype=np.int8)), Fixed(scales(4)),
              Fixed(np.zeros(4, np.int8))]
    yield node("QLinearConv", [*quantized(1, 3, 5, 5), *weight, *grid(scale=8),
                               Fixed(int32(900, -40, 0, 7))], pads=[1] * 4, strides=[2, 1])
    yield node(".QLinearSoftmax", [*quantized(3, 5), Fixed(np.float32(1 / 256)),
                                   Fixed(np.uint8(0))],
               axis=-1, opset=13)
    matrix = Fixed(codes(4, 6, dtype=np.int8))
    weight = [matrix, Fixed(scales(4)), Fixed(np.zeros(4, np.int8)), Fixed(int32(900, -40, 0, 7))]
    yield node(".QGemm", [*quantized(3, 6), *weight, *grid(scale=4)], transB=1)
    yield node(".QGemm", [*quantized(6, 3), *weight], transA=1, transB=1, alpha=0.5)
    yield node(".MatMulIntegerToFloat", [codes(2, 3, 4), matrix, scales(), Fixed(scales(6)),
                                         codes(),
                                         Fixed(codes(6, dtype=np.int8) // 20), Fixed(reals(6))])
    yield node(".DynamicQuantizeMatMul", [reals(2, 3, 4), matrix, Fixed(scales(1))])
    for bits in (4, 8):
        packed = [Fixed(codes(5, 3, 2 * bits)), Fixed(scales(15))]
        sizes = {"K": 40, "N": 5, "bits": bits, "block_size": 16}
        yield node(".MatMulNBits", [reals(2, 3, 40), *packed], **sizes)
        yield node(".MatMulNBits", [reals(3, 40), *packed,
                                    Fixed(codes(5 * (2 if bits == 4 else 3))),
                                    None, Fixed(reals(5))], **sizes)
    yield node(".MatMulNBits", [reals(3, 40), Fixed(codes(5, 3, 8)), Fixed(scales(15)),
                                Fixed(reals(15) + 8)], K=40, N=5, bits=4, block_size=16)
    for block in (32, 64, 128, 256):
        blocks = 512 // block
        for zeros in (None, Fixed(codes(7 * blocks // 2))):
            yield node(".MatMulNBits", [reals(1, 512), Fixed(codes(7, blocks, block // 2)),
                                        Fixed(scales(7 * blocks)), zeros],
                       K=512, N=7, bits=4, block_size=block)
    rows = np.array([[4, 0], [2, -1]])
    yield node(".GatherBlockQuantized", [Fixed(codes(5, 16)), rows, Fixed(scales(5, 2))],
               block_size=16, bits=4)
    name, model, inputs = node("DequantizeLinear", [Fixed(0), scales(2, 2)], axis=1, block_size=3)
    model.graph.initializer[0].CopyFrom(
        helper.make_tensor("x0", onnx.TensorProto.INT4, [2, 5], RANDOM.randint(-8, 8, 10)))
    yield name, model, inputs


def attention_problems() -> Iterator[Problem]:
    x, projection = reals(2, 3, 8), [Fixed(reals(8, 24)), Fixed(reals(24))]
    for mask in (None, int32(2, 3), int32(3, 3, 0, 1), int32([1, 1, 0], [0, 1, 1]),
                 np.tril(np.ones((2, 3, 3), np.int32))):
        yield node(".Attention", [x, *projection, mask], num_heads=2)
    yield node(".Attention", [x, *projection, None, reals(2, 2, 2, 4, 4)], "y,present", num_heads=2,
               unidirectional=1)
    yield node(".Attention", [x, Fixed(reals(8, 12)), Fixed(reals(12)), None, None,
                              reals(1, 2, 3, 3)],
               num_heads=2, qkv_hidden_sizes=[2, 2, 8], scale=0.3)
    yield node(".QAttention", [codes(2, 3, 8), Fixed(codes(8, 24, dtype=np.int8)), Fixed(reals(24)),
                               scales(), Fixed(scales()), int32(2, 3), codes(), Fixed(np.int8(0))],
               num_heads=2)
    yield node(".MultiHeadAttention", [x, reals(2, 5, 8), reals(2, 5, 6), Fixed(reals(22)),
                                       int32(4, 5)], num_heads=2)
    yield node(".MultiHeadAttention", [x, reals(2, 2, 5, 4), reals(2, 2, 5, 4)], num_heads=2)
    yield node(".MultiHeadAttention", [x, reals(2, 3, 8), reals(2, 3, 8), None, None, None,
                                       reals(2, 2, 4, 4), reals(2, 2, 4, 4)], "y,k,v", num_heads=2,
               unidirectional=1)
    tables = [Fixed(reals(12, 8)), Fixed(reals(12, 8))]
    heads: dict[str, Any] = {"num_heads": 4, "kv_num_heads": 2}
    for length, past, last_keys in [(3, 0, [2, 2]), (1, 5, [5, 5]), (3, 4, [6])]:
        batch = len(last_keys)
        rest = [reals(batch, 2, past, 16), reals(batch, 2, past, 16), int32(*last_keys),
                np.array(past + length, np.int32)]
        own = [reals(batch, length, 16 * count) for count in (4, 2, 2)]
        yield node(".GroupQueryAttention", [*own, *rest], "y,k,v", **heads, softcap=0.8)
        yield node(".GroupQueryAttention", [np.concatenate(own, 2), None, None, *rest, *tables],
                   "y,k,v", **heads, do_rotary=1, local_window_size=2)
    yield node(".RotaryEmbedding", [reals(2, 3, 32), np.array([4]), *tables], interleaved=1)
    yield node(".RotaryEmbedding", [reals(2, 2, 3, 20), RANDOM.randint(0, 12, (2, 3)), *tables],
               num_heads=2, rotary_embedding_dim=16)


def fused_problems() -> Iterator[Problem]:
    x = reals(2, 3, 8)
    vectors = [Fixed(reals(8)) for _ in range(3)]
    yield node(".Gelu", [x])
    yield node(".QuickGelu", [x])
    yield node(".BiasGelu", [x, vectors[0]])
    yield node(".FastGelu", [x, vectors[0]])
    yield node("SimplifiedLayerNormalization", [x, vectors[0]], epsilon=0.1)
    yield node(".SkipLayerNormalization", [x, reals(2, 3, 8), *vectors], "y,,,sum", epsilon=0.1)
    yield node(".SkipSimplifiedLayerNormalization", [x, reals(3, 8), *vectors[:2]], "y,,,sum")
    tokens = [int32([4, 0, 2], [1, 1, 3]), int32([0, 1, 1], [0, 0, 1])]
    mask = int32([1, 1, 0], [1, 1, 1])
    yield node(".EmbedLayerNormalization",
               [*tokens, *(Fixed(reals(rows, 8)) for rows in (5, 4, 2)), *vectors[:2], mask], "y,n")
    yield node(".QEmbedLayerNormalization",
               [*tokens, *(Fixed(codes(*shape)) for shape in [(5, 8), (4, 8), (2, 8), (8,), (8,)]),
                mask, *(Fixed(scales()) for _ in range(5)), *(Fixed(codes()) for _ in range(5))],
               "y,n")
    yield node(".FusedMatMul", [x, reals(2, 5, 8)], transB=1, alpha=0.5)
    yield node(".FusedMatMul", [reals(3, 2, 8), reals(2, 8, 5)], transBatchA=1)
    yield node(".FusedGemm", [x[0], Fixed(reals(8, 8)), vectors[0]], activation="LeakyRelu",
               activation_alpha=0.2)
    yield node(".FusedConv", [reals(1, 2, 4, 4), Fixed(reals(3, 2, 3, 3)), Fixed(reals(3))],
               activation="Clip", activation_params=[-0.5, 0.7])


def control_problems() -> Iterator[Problem]:
    def written(name: str, text: str, *inputs: Any) -> Problem:
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {text}')
        return name, model, [np.asarray(x) for x in inputs]

    doubling = """g (float[2] x, float limit) => (float[N] y, int64[T] turns) {
        total = ReduceSum<keepdims = 0>(x)  go = Less(total, limit)
        y, turns = Loop("", go, x) <body = b (int64 i, bool c, float[N] v)
                                             => (bool on, float[M] w, int64 turn) {
            w = Concat<axis = 0>(v, v)  sum = ReduceSum<keepdims = 0>(w)
            on = Less(sum, limit)  turn = Identity(i) }> }"""
    for limit in (1, 20):
        yield written(f"a loop until {limit}", doubling, np.float32([1, 2]), np.float32(limit))
    yield written("loops and branches inside a loop", """
        g (float[3] x, int64 n) => (float[3] y) <bool yes = {1}, int64 two = {2}, int64 zero = {0},
                                                 float[3] w = {0.5, -1, 2}> {
        y = Loop(n, yes, x) <body = outer (int64 i, bool c, float[3] v) => (bool on, float[3] u) {
            on = Identity(c)  rest = Mod(i, two)  even = Equal(rest, zero)
            u = If(even) <then_branch = t () => (float[3] a) {
                    a = Loop(i, yes, v) <body = inner (int64 j, bool d, float[3] p)
                                                      => (bool more, float[3] q) {
                        more = Identity(d)  m = Mul(p, w)  q = Add(m, x) }> },
                else_branch = e () => (float[3] b) { s = Mul(v, w)  b = Tanh(s) }> }> }""",
                  reals(3), 5)
    yield written("a scan backwards, along another axis", """
        g (float[2] s, float[2, 4] x) => (float[2] last, float[2, 4] y) {
        last, y = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [-1], scan_output_axes = [1],
                              scan_input_directions = [1], scan_output_directions = [1],
            body = b (float[2] h, float[2] v) => (float[2] next, float[2] out) {
                p = Mul(h, v)  next = Sin(p)  out = Neg(next) }> }""", reals(2), reals(2, 4))
    yield written("a sequence that a loop cuts and grows", """
        g (float[5, 2] x, int64 n) => (float[A, 2] y, int64 count)
        <bool yes = {1}, int64 two = {2}> {
        parts = SplitToSequence(x, two)
        all = Loop(n, yes, parts) <body = b (int64 i, bool c, seq(float[N, 2]) s)
                                            => (bool on, seq(float[N, 2]) t) {
            on = Identity(c)  item = SequenceAt(s, i)  e = Exp(item)  t = SequenceInsert(s, e, i) }>
        fewer = SequenceErase(all)  count = SequenceLength(fewer)
        y = ConcatFromSequence<axis = 0>(fewer) }""", reals(5, 2), 3)


def problems() -> Iterator[Problem]:
    RANDOM.seed(0)
    for family in (recurrent_problems, detection_problems, signal_problems, quantized_problems,
                   attention_problems, fused_problems, control_problems):
        yield from family()


def runtime_cases() -> Iterator[Case]:
    answers = np.load(ANSWERS)
    for number, (name, model, inputs) in enumerate(problems()):
        expected = [answers[f"{number} {port.name}"] for port in model.graph.output]
        # ONNX Runtime transforms most lengths with errors of that size.
        yield Case(name, model, inputs, expected, 1e-3 if "DFT" in name else 1e-5)


def store_answers() -> None:
    runtime = importlib.import_module("onnxruntime")
    answers = {}
    for number, (_, model, inputs) in enumerate(problems()):
        session = runtime.InferenceSession(model.SerializeToString())
        outputs = session.run(None, {port.name: x for port, x in zip(model.graph.input, inputs)})
        answers.update({f"{number} {port.name}": y for port, y in zip(model.graph.output, outputs)})
    np.savez_compressed(ANSWERS, **answers)


if __name__ == "__main__":
    store_answers()
