"""Runs the `tenon` command. Usage: test_command.py COMMAND [TEST...]. It prints TAP."""

import gzip
import json
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
import traceback
import zipfile
from pathlib import Path
from typing import Any

import files
import system
from files import Array, Json, counting

ROOT = Path(__file__).resolve().parents[2]


def start(line: str, **options: Any) -> "subprocess.Popen[Any]":
    streams: Json = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.Popen([*system.COMMAND, *line.split()], **streams)


def succeeds(line: str, **options: Any) -> str:
    process = start(line, **options)
    out, err = system.outputs_of(process)
    assert (process.returncode, err) == (0, b""), (line, process.returncode, err)
    return (out or b"").decode()


def report(line: str) -> Any:
    return json.loads(succeeds(line + " --json"))


def folder() -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.is_file() else None for path in Path().rglob("*")}


def fails(line: str, status: int, text: str, **options: Any) -> None:
    before = folder()
    process = start(line, **options)
    out, err = system.outputs_of(process)
    assert process.returncode == status and not out, (line, process.returncode, out, err)
    assert re.fullmatch(rb"tenon: [^\0-\x1f]+\n", err) and text in err.decode(), (line, err)
    assert folder() == before, line


def write(name: str, data: bytes) -> None:
    Path(name).write_bytes(data)


# As a model that was trained on SimpleITK's arrays says of itself.
TAKES_KJI = {"metadata": {"nifti_axes": "kji"}}


def write_conv(rank: int, channels: int = 1) -> None:
    """`m` gives 2x + 1 and 3x, where x is the sum of the channels."""
    options = {"in_channels": channels, "out_channels": 2, "kernel_size": 1}
    layers = [{"type": f"Conv{rank}d", "options": options}, {"type": "ReLU"}]
    weight = Array([2, channels] + [1] * rank, [2] * channels + [3] * channels)
    write("m", files.model({"type": "Sequential", "children": layers, **TAKES_KJI},
                           {"0.weight": weight, "0.bias": Array([2], [1, 0])}))


def conv_of(values: Any) -> list[float]:
    return [2 * x + 1 for x in values] + [3 * x for x in values]


def write_pair() -> None:
    """`m` has the inputs a and b, and the outputs sum and difference."""
    steps = [{"name": "a", "op": "input"}, {"name": "b", "op": "input"},
             {"name": "sum", "op": "add", "inputs": ["a", "b"]},
             {"name": "difference", "op": "sub", "inputs": ["a", "b"]}]
    outputs = [{"name": name, "from": name} for name in ["sum", "difference"]]
    write("m", files.model({"type": "Graph", "steps": steps, "outputs": outputs}, {}))
    write("a.npy", files.npy(Array([2], [5, 7])))
    write("b.npy", files.npy(Array([2], [1, 2])))


def gives(line: str, shape: list[int], values: Any) -> None:
    succeeds(line + " --output y.npy")
    assert files.read_npy(Path("y.npy")) == Array(shape, list(values)), line


def test_info_describes_the_installation() -> None:
    info = report("info")
    assert succeeds("--version") == f"tenon {info['version']}\n"
    assert info["vector_target"] == info["vector_targets"][-1] and info["threads"] >= 1
    assert bool(info["cuda_devices"]) != bool(info["cuda_unavailable_reason"])
    assert info["blas_kernel"] in succeeds("info")


def test_the_manuals_name_every_flag_and_no_other() -> None:
    names = ("info inspect run segment bench convert "
             "tokenize embed classify generate transcribe").split()
    helps = [succeeds(f"{name} --help") for name in ["", *names]]
    flags = set(re.findall(r"--\w[\w-]+", "".join(helps)))
    assert "--overlap" in flags
    manual = ["docs/reference/command.md", "docs/guides/segmentation.md"]
    for pages in [["src/cli/tenon.1"], manual]:
        text = "".join((ROOT / page).read_text("utf-8") for page in pages).replace("\\-", "-")
        assert set(re.findall(r"--\w[\w-]+", text)) == flags


def test_wrong_usage_exits_with_2() -> None:
    run = "run m --input x.npy --output y.npy"
    for line, text in [
        ("", "expected a command"), ("fly", "fly"), ("inspect", "FILE"), ("info --what", "--what"),
        ("run m --input x.npy", "--output"), ("run m --input x --output y.txt", ".nii.gz"),
        ("bench m --shape 1,a", "'1,a'"), ("bench m --threads 0", "1 to 1024"),
        ("bench m --device gpu", "'gpu'"), (run + " --overlap 0.5", "--window"),
        (run + " --window 4 --overlap nan", "below 1"), (run + " --window 4,?", "positive"),
        ("convert a.npz b.npy", "safetensors"), (run + " --nifti-axes xyz", "kji or ijk"),
    ]:
        fails(line, 2, text)


def test_inspect_costs_a_model_without_data() -> None:
    write_conv(3)
    partial = report("inspect m --shape 1,1,?,?,8")
    assert partial["outputs"] == [{"name": "0", "dtype": "float32", "shape": [1, 2, None, None, 8]}]
    assert (partial["parameters"], partial["weight_bytes"], partial["flops"]) == (4, 16, None)
    huge = report("inspect m --shape 1,1,10000,10000,10000")
    assert [layer["flops"] for layer in huge["layers"]] == [0, 4e12, 2e12]
    assert huge["activation_bytes"] == 12e12
    assert re.search(r"0 +Conv3d +\(1, 2, 4, 4, 4\) +4 +256\n",
                     succeeds("inspect m --shape 1,1,4,4,4"))
    assert report("inspect m")["parameters"] == 4
    fails("inspect m --shape 1,3,4,4,4", 1, "0 (Conv3d)")


def test_names_stay_text() -> None:
    name = "a\x1b[2J\n\x9b\u202e\u00e9"
    write("w", files.safetensors({name: counting(2, 3)}, {"note": "\a"}))
    assert "a\\x1b[2J\\x0a\\xc2\\x9b\\xe2\\x80\\xae\u00e9  float32  (2, 3)" in succeeds("inspect w")
    assert succeeds("inspect w --json").isascii()
    listed = report("inspect w")
    assert listed["tensors"][0]["name"] == name and listed["metadata"] == {"note": "\a"}
    fails("inspect no\x1b", 1, "no")
    fails("bench w", 1, "no layers")


def test_paths_are_utf8_and_may_be_long() -> None:
    write("w", files.safetensors({"w": counting(2, 3)}, {}))
    name = "/".join(["donn\u00e9es\u6a21\U0001f9e0", *["a" * 60] * 5])
    os.makedirs(name)
    assert report(f"convert w {name}/\u00e5")["path"] == f"{name}/\u00e5"
    assert os.listdir(name) == ["\u00e5"]
    assert report(f"inspect {name}/\u00e5")["tensors"][0]["name"] == "w"


def test_a_path_may_be_any_bytes() -> None:
    system.need(system.IS_LINUX, "other systems allow only Unicode")
    write("w", files.safetensors({"w": counting(2, 3)}, {}))
    assert report("convert w o\udcff")["path"] == "o\ufffd"
    fails("inspect no\udcff", 1, "no")


def test_arrays_are_read_as_people_save_them() -> None:
    write_conv(2)
    for data in [files.npy(counting(1, 1, 2, 3), kind) for kind in ["<f4", ">f8", "<u1", "<i8"]] + [
        files.npy(Array([1, 1, 2, 3], [0, 3, 1, 4, 2, 5]), "<f8", fortran=True),
        files.npy(counting(2, 3)),
    ]:
        write("lr=1.npy", data)
        gives("run m --threads 2 --device cpu --input lr=1.npy", [1, 2, 2, 3], conv_of(range(6)))
    write("x.npy", files.npy(counting(2, 1, 1)))
    gives("run m --input x.npy", [2, 2, 1, 1], [1, 0, 3, 3])
    write("x.npy", files.npy(counting(1, 3, 2, 2)))
    fails("run m --input x.npy --output y.npy", 1, "(1, 3, 2, 2)")


def test_an_ambiguous_axis_is_refused() -> None:
    write("m", files.model({"type": "InstanceNorm3d", "options": {"num_features": 1}}, {}))
    write("x.npy", files.npy(counting(1, 1, 2, 2, 2)))
    assert report("run m --input x.npy --output y.npy")["outputs"][0]["shape"] == [1, 1, 2, 2, 2]
    write("m", files.model({"type": "Upsample", "options": {"size": [2, 2]}}, {}))
    write("x.npy", files.npy(counting(3, 2, 2)))
    fails("run m --input x.npy --output y.npy", 1, "(1, 3, 2, 2) or for (3, 1, 2, 2)")


def test_inputs_and_outputs_go_by_name_or_order() -> None:
    write_pair()
    gives("run m --input b=b.npy --input a.npy --output difference=d.npy", [2], [6, 9])
    assert files.read_npy(Path("d.npy")).values == [4, 5]
    fails("run m --input a.npy --output y.npy", 1, "for: b")
    fails("run m --input c=a.npy b.npy --output y.npy", 1, "no input named 'c'; it has: a, b")
    fails("run m --input a=a.npy a=b.npy --output y.npy", 2, "twice")
    fails("run m --input a.npy b.npy --output y.npy ./y.npy", 2, "both")
    assert report("inspect m --shape b=4,1 --shape a=3")["outputs"][1]["shape"] == [4, 3]


def test_volumes_keep_their_geometry() -> None:
    write_conv(3)
    for version, order, datatype, name in [(1, "<", 4, "y.nii.gz"), (1, ">", 512, "y.nii"),
                                           (2, "<", 64, "y.nii"), (2, ">", 2, "y.nii.gz")]:
        data = files.nifti(counting(4, 3, 2), version, order, datatype, (0.5, 10))
        write("x", gzip.compress(data) if order == "<" else data)
        values = conv_of([x / 2 + 10 for x in range(24)])
        succeeds(f"run m --input x --output {name}")
        written = files.read_nifti(Path(name), version)
        assert written == (Array([4, 3, 2, 2], values), files.GEOMETRY), written
        gives("run m --input x", [1, 2, 2, 3, 4], values)


def test_a_fourth_axis_or_colours_are_channels() -> None:
    write_conv(2, channels=3)
    write("x", files.nifti(Array([2, 1, 1, 3], [1, 2, 3, 4, 0, 6]), scale=(math.nan, 5)))
    gives("run m --input x", [1, 2, 1, 2], conv_of([4, 12]))
    write("x", files.nifti(Array([2, 1], range(6)), datatype=128))
    succeeds("run m --input x --output y.nii")
    assert files.read_nifti(Path("y.nii"))[0] == Array([2, 1, 1, 2], conv_of([3, 12]))


def test_volumes_take_the_models_order_of_axes() -> None:
    write_conv(3)
    write("x.nii", files.nifti(counting(4, 3, 2)))
    turned = [i + 4 * j + 12 * k for i in range(4) for j in range(3) for k in range(2)]
    gives("run m --input x.nii --nifti-axes ijk", [1, 2, 4, 3, 2], conv_of(turned))
    gives("run m --input x.nii --nifti-axes kji", [1, 2, 2, 3, 4], conv_of(range(24)))
    write("x.npy", files.npy(Array([4, 3, 2], turned)))
    for given in ["x.npy", "x.nii", "x.nii --window 3,2,2 --overlap 0"]:
        succeeds(f"run m --input {given} --output y.nii --nifti-axes ijk")
        assert files.read_nifti(Path("y.nii"))[0] == Array([4, 3, 2, 2], conv_of(range(24))), given
    assert files.read_nifti(Path("y.nii"))[1] == files.GEOMETRY

    write_conv(2)
    write("x.nii", files.nifti(counting(3, 2)))
    gives("run m --input x.nii --nifti-axes ijk", [1, 2, 3, 2], conv_of([0, 3, 1, 4, 2, 5]))
    for order, array in [("ijk", Array([3, 2], [0, 3, 1, 4, 2, 5])), ("kji", counting(2, 3))]:
        write("x.npy", files.npy(array))
        for name in ["x.npy", "x.nii"]:
            succeeds(f"run m --input {name} --output y.nii --nifti-axes {order}")
            assert files.read_nifti(Path("y.nii"))[0] == Array([3, 2, 1, 2], conv_of(range(6)))


def test_the_order_of_axes_is_never_guessed() -> None:
    write("m", files.model({"type": "Identity"}, {}))
    write("x.nii", files.nifti(counting(3, 2, 1)))
    fails("run m --input x.nii --output y.npy", 2, "ijk for a model trained with nibabel or MONAI")
    succeeds("convert m marked --nifti-axes ijk")
    gives("run marked --input x.nii", [1, 1, 3, 2, 1], [0, 3, 1, 4, 2, 5])
    gives("run marked --input x.nii --nifti-axes kji", [1, 1, 1, 2, 3], range(6))
    write("m", files.model({"type": "Identity", "metadata": {"nifti_axes": "xyz"}}, {}))
    fails("run m --input x.nii --output y.npy", 1, "'xyz'")


def test_voxels_that_are_not_finite_stay() -> None:
    write("m", files.model({"type": "Identity", **TAKES_KJI}, {}))
    write("x.nii", files.nifti(Array([4], [math.nan, math.inf, -math.inf, 1]), scale=(2, 1)))
    succeeds("run m --input x.nii --output y.nii")
    assert str(files.read_nifti(Path("y.nii"))[0].values) == "[nan, inf, -inf, 3.0]"


def test_volumes_on_different_grids_are_refused() -> None:
    write_pair()
    line = "run m --input a.nii b.nii --output y.nii --nifti-axes kji"

    def write_volume(name: str, *rows: float) -> None:
        write(name, files.nifti(counting(4, 3, 2), geometry={"forms": [0] * 6 + list(rows)}))

    write_volume("a.nii", 1, 0, 0, 5, 0, 1, 0, 6, 0, 0, 2, 7)
    write_volume("b.nii", 1, 0, 0, 5.001, 0, 1.0001, 0, 6, 0, 0, 2, 7)
    succeeds(line)
    for text, rows in [("orientations", (-1, 0, 0, 8, 0, 1, 0, 6, 0, 0, 2, 7)),
                       ("orientations", (0, 1, 0, 5, 1, 0, 0, 6, 0, 0, 2, 7)),
                       ("spacings", (1, 0, 0, 5, 0, 1, 0, 6, 0, 0, 3, 7)),
                       ("origins", (1, 0, 0, 6, 0, 1, 0, 6, 0, 0, 2, 7))]:
        write_volume("b.nii", *rows)
        fails(line, 1, f"a.nii and b.nii have different {text}")


def test_no_output_replaces_an_input() -> None:
    write_conv(3)
    write("x.nii", files.nifti(counting(2, 2, 2)))
    os.mkdir("sub")
    os.symlink("x.nii", "soft.nii")
    os.symlink("m", "model.npy")
    os.link("x.nii", "hard.nii")
    for name in ["x.nii", "sub/../x.nii", "soft.nii", "hard.nii", "model.npy"]:
        fails(f"run m --input x.nii --output {name}", 2, "would replace the input")
    fails("convert m ./m", 2, "would replace the input")
    write("shard", files.safetensors({"w": Array([1], [1])}, {}))
    write("index.json", json.dumps({"weight_map": {"w": "shard"}}).encode())
    fails("convert index.json shard", 2, "would replace the input")
    for _ in range(2):
        succeeds("convert index.json whole")
    if report("info")["onnx"]:
        write("e.onnx", (ROOT / "tests/data/onnx/external.onnx").read_bytes())
        write("sub/w.bin", bytes(12))
        fails("convert e.onnx sub/w.bin", 2, "would replace the input")


def test_inspect_shows_what_trains() -> None:
    tensors = [{"name": "weight", "shape": [3, 2], "requires_grad": False},
               {"name": "bias", "shape": [3]}]
    layer = {"type": "Linear", "options": {"in_features": 2, "out_features": 3},
             "parameters": tensors}
    write("m", files.model(layer, {"weight": counting(3, 2), "bias": counting(3)}))
    found = report("inspect m")
    assert [(t["name"], t["trains"]) for t in found["tensors"]] == [("weight", False),
                                                                    ("bias", True)]
    assert (found["parameters"], found["trainable_parameters"]) == (9, 3)
    assert re.search(r"weight +float32 +\(3, 2\) +no\n", succeeds("inspect m"))


def test_bad_volumes_are_named() -> None:
    write("m", files.model({"type": "MaxPool3d", "options": {"kernel_size": 2}, **TAKES_KJI}, {}))
    whole = files.nifti(counting(4, 4, 4))
    packed = gzip.compress(whole)
    for data, text in [
        (whole, "cannot keep that geometry"), (whole[:-1], "truncated"), (whole[:99], "header"),
        (packed[:-20], "truncated"), (packed[:-8] + bytes(8), "damaged"),
        (files.nifti(Array([30000] * 3, [])), "truncated"),
        (files.nifti(counting(1, 1, 1, 2, 2)), "only one axis"),
    ]:
        write("x.nii", data)
        fails("run m --input x.nii --output y.nii", 1, text)


def test_windows_see_their_own_part() -> None:
    write("m", files.model({"type": "Softmax", "options": {"dim": 2}}, {}))
    write("x.npy", files.npy(Array([3], [0, 0, 0])))
    gives("run m --input x.npy --window 2 --overlap 0.5 --blend gaussian", [1, 1, 3], [0.5] * 3)
    write_conv(3)
    write("x.nii", files.nifti(counting(5, 4, 3)))
    succeeds("run m --input x.nii --output y.nii --window 2,2,8 --overlap 0")
    assert files.read_nifti(Path("y.nii"))[0] == Array([5, 4, 3, 2], conv_of(range(60)))
    fails("run m --input x.nii --output y.nii --window 2", 1, "each spatial axis")


def test_a_failed_write_changes_no_file() -> None:
    write_pair()
    write("old.npy", b"old")
    run = "run m --input a.npy b.npy --output old.npy "
    fails(run + "missing/y.npy", 1, "missing/y.npy")
    system.need(system.IS_LINUX, "it needs /dev/full")
    with open("/dev/full", "wb") as full:
        fails(run + "new.npy", 1, "standard output", stdout=full)
    write("a.npy", files.npy(counting(1, 1, 2)))
    # There is room for the first output, but not the second.
    fails(run + "y.nii", 1, "y.nii: cannot write", **system.with_room_for(200))
    os.chmod("old.npy", 0o640)
    os.symlink("old.npy", "link.npy")
    reader, writer = os.pipe()
    os.close(reader)
    succeeds("run m --input a.npy b.npy --output link.npy", stdout=writer)
    assert files.read_npy(Path("old.npy")).values == [1, 3]
    assert os.stat("old.npy").st_mode & 0o777 == 0o640


def test_a_full_disk_leaves_the_old_file() -> None:
    write_conv(3)
    write("x.npy", files.npy(counting(8, 8, 8)))
    for line in [*(f"run m --input x.npy --output y.{kind}" for kind in ["npy", "nii", "nii.gz"]),
                 "convert x.npy y.safetensors", "convert m y.safetensors"]:
        name = line.split()[-1]
        succeeds(line)
        room = os.path.getsize(name) - 1
        write(name, b"old")
        fails(line, 1, f"{name}: cannot write", **system.with_room_for(room))


def test_a_terminal_sees_progress_and_can_interrupt() -> None:
    write_conv(2)
    write("x.npy", files.npy(counting(1, 1, 600, 600)))
    write("y.npy", b"old")
    before = folder()
    screen, terminal = system.open_terminal()
    process = start("run m --input x.npy --output y.npy --threads 1 --window 300,300 "
                    "--overlap 0.999", stderr=terminal, **system.INTERRUPTIBLE)
    os.close(terminal)
    shown = b""
    while b"running" not in shown:
        shown += os.read(screen, 99)
    process.send_signal(signal.SIGINT)
    assert process.communicate()[0] == b"" and process.returncode == -signal.SIGINT
    while not shown.endswith(b"\n"):
        shown += os.read(screen, 99)
    assert shown.endswith(b" \rtenon: interrupted\r\n") and folder() == before


def test_bench_makes_valid_integers_and_profiles() -> None:
    table = {"type": "Embedding", "options": {"num_embeddings": 1, "embedding_dim": 2}}
    write("m", files.model({"type": "Sequential", "children": [table]},
                           {"0.weight": counting(1, 2)}))
    bench = report("bench m --shape ?,3 --threads 1")
    assert bench["inputs"] == [{"name": "0", "dtype": "int64", "shape": [1, 3]}]
    times = [bench[key + "_ms"] for key in ["min", "p25", "median", "p75", "max"]]
    assert times == sorted(times) and bench["runs"] >= 5 and bench["threads"] == 1
    assert [(layer["name"], layer["bytes"]) for layer in bench["layers"]] == [("0", 24)]
    assert re.search(r"\n0 +Embedding .*\nmedian ", succeeds("bench m --shape 1,3"), re.DOTALL)
    fails("bench m --shape 1,?", 1, "--shape 0=SIZES")
    write("x.npy", files.npy(Array([1], [0.5])))
    fails("run m --input x.npy --output y.npy", 1, "int64 cannot hold")


def write_branches() -> None:
    """`m` negates x if its other input is true, and otherwise keeps the elements above zero."""
    steps = [{"name": "x", "op": "input"},
             {"name": "flag", "op": "input", "attributes": {"dtype": "bool", "shape": [1]}},
             {"name": "other", "op": "logical_not", "inputs": ["flag"]},
             {"name": "minus", "op": "neg", "inputs": ["x"],
              "attributes": {"when": {"from": "flag"}}},
             {"name": "kept", "op": "compress", "inputs": ["x", "x"],
              "attributes": {"when": {"from": "other"}}},
             {"name": "y", "op": "either", "inputs": ["minus", "kept"]}]
    write("m", files.model({"type": "Graph", "steps": steps, "outputs": [{"from": "y"}]}, {}))
    write("x.npy", files.npy(Array([3], [5, 0, 7])))
    write("yes.npy", files.npy(Array([1], [1])))
    write("no.npy", files.npy(Array([1], [0])))


def test_a_model_whose_branches_depend_on_data() -> None:
    write_branches()
    inspected = report("inspect m --shape x=3")
    assert [port["name"] for port in inspected["inputs"]] == ["x", "flag"]
    assert "minus" in [layer["name"] for layer in inspected["layers"]]
    assert inspected["outputs"][0]["shape"] == [None] and inspected["program"] is None
    gives("run m --input x.npy no.npy", [2], [5, 7])
    assert "= neg(%0)  # minus\n" in succeeds("inspect m --program --input x.npy yes.npy")
    bench = report("bench m --input flag=yes.npy x=x.npy")
    assert "minus" in [layer["name"] for layer in bench["layers"]]
    fails("bench m --input x.npy", 1, "also needs --input NAME=FILE for: flag")
    fails("bench m --shape 3 --input x.npy yes.npy", 2, "excludes")


def test_convert_keeps_every_tensor() -> None:
    for name in ["checkpoint.pt", "matrix.npy"]:
        write(name, (ROOT / "tests/data/files" / name).read_bytes())
        count = report(f"convert {name} out")["tensor_count"]
        old, new = report(f"inspect {name}"), report("inspect out")
        assert new["format"] == "safetensors" and len(new["tensors"]) == count > 0
        assert sorted(map(str, old["tensors"])) == sorted(map(str, new["tensors"]))
    assert "left out: criterion\n" in succeeds("convert checkpoint.pt out")
    write("extras.pt", (ROOT / "tests/data/files/extras.pt").read_bytes())
    assert "left out: hyper_parameters.loss, average, best\n" in succeeds("convert extras.pt out")
    write("x.npy", files.npy(counting(2, 3)))
    succeeds("convert x.npy out")
    assert Path("out").read_bytes().endswith(files.pack("<", "f", range(6)))
    write("types.npz", (ROOT / "tests/data/files/types.npz").read_bytes()[:300])
    fails("convert types.npz out", 1, "types.npz")
    write("types.pt", (ROOT / "tests/data/files/types.pt").read_bytes())
    fails("convert types.pt out", 1, "would be lost")
    with zipfile.ZipFile("wrapped.npz", "w") as archive:
        for name, kind in [("a.module.w", b"<f4"), ("b.w", b"<f4"), ("b.text", b"<U1")]:
            archive.writestr(name + ".npy", files.npy(counting(2)).replace(b"<f4", kind))
    fails("convert wrapped.npz out", 1, "would be lost: b.text")


def test_onnx_is_known_by_content_and_converts_whole() -> None:
    write("m", files.onnx_lookup())
    if not report("info")["onnx"]:
        return fails("inspect m", 1, "without the ONNX library")
    assert report("convert m saved")["kind"] == "model"
    write("x.npy", files.npy(Array([3], [1, 0, 1]), "<i2"))
    for name in ["m", "saved"]:
        assert report(f"inspect {name}")["outputs"][0]["shape"] == [None, 3, 2]
        assert report(f"bench {name}")["inputs"][0]["shape"] == [1, 3]
        gives(f"run {name} --input ids=x.npy", [1, 3, 2], [3, 4, 1, 2, 3, 4])
    write("m", files.onnx_lookup()[:40])
    fails("inspect m", 1, "ONNX")


def test_a_model_runs_with_fewer_bits() -> None:
    model = {"type": "Linear", "options": {"in_features": 64, "out_features": 48, "bias": False}}
    write("m", files.model(model, {"weight": Array([48, 64], [0.5] * (48 * 64))}))
    write("x.npy", files.npy(Array([5, 64], [1] * (5 * 64))))
    for name, dtypes in [("bfloat16", ["bfloat16"]), ("int4", ["uint8", "bfloat16"])]:
        assert report(f"convert m small --quantize {name}")["tensor_count"] == len(dtypes)
        assert [tensor["dtype"] for tensor in report("inspect small")["tensors"]] == dtypes
        gives("run small --input x.npy", [5, 48], [32] * (5 * 48))
    assert report("bench m --shape 5,64 --precision int16")["runs"] >= 5
    fails("bench m --shape 5,64 --precision tf32", 1, "need a CUDA device")
    fails("bench m --precision int8", 2, "one of float32, tf32, bfloat16, int16")
    fails("convert m out --quantize int3", 2, "one of float16, bfloat16, int8, int4")
    fails("convert x.npy out --quantize int8", 1, "x.npy")


def main(tests: dict[str, Any]) -> int:
    names = sys.argv[2:] or [name for name in tests if name.startswith("test_")]
    print(f"1..{len(names)}")
    failed = False
    for number, name in enumerate(names, 1):
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            try:
                tests[name]()
                print(f"ok {number} - {name}")
            except system.Skipped as reason:
                print(f"ok {number} - {name} # SKIP {reason}")
            except Exception:
                failed = True
                print(f"not ok {number} - {name}")
                print(re.sub("(?m)^", "# ", traceback.format_exc().rstrip()))
            # Windows cannot remove the working folder.
            os.chdir(ROOT)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(globals()))
