"""Runs `tenon segment`. Usage: test_segment.py COMMAND [TEST...]. It prints TAP."""

import gzip
import os
import shutil
import signal
import struct
import sys
import zlib
from pathlib import Path
from typing import Any

import files
import system
from files import Array, counting
from test_command import ROOT, fails, folder, main, report, start, succeeds, write

FLAT = ROOT / "tests/data/nnunet/flat"
# With it, a voxel has the label 1 where it is above 0.5.
FIND = "segment m --orientation kji --window 2,2,2 --intensity 0,1,-1,1 --output y.nii --input "


def write_passing_model() -> None:
    write("m", files.model({"type": "Identity"}, {}))


def dicom(height: float, values: list[int], series: str = "1.2.3", deflated: bool = False,
          **changes: Any) -> bytes:
    """A CT slice of 2 rows of 3, whose values are twice the stored ones, less 4."""
    def element(group: int, number: int, kind: str, value: Any) -> bytes:
        data: bytes = (struct.pack("<H", value) if kind == "US"
                       else value if kind == "OW" else value.encode())
        data += (b"\0" if kind == "UI" else b" ") * (len(data) % 2)
        length = struct.pack("<2xI" if kind == "OW" else "<H", len(data))
        return struct.pack("<2H", group, number) + kind.encode() + length + data
    storage = "1.2.840.10008.5.1.4.1.1.2"
    syntax = "1.2.840.10008.1.2.1" + ".99" * deflated
    meta = element(2, 2, "UI", storage) + element(2, 0x10, "UI", syntax)
    image = {"position": (0x20, 0x32, "DS", f"1\\2\\{height}"),
             "orientation": (0x20, 0x37, "DS", "1\\0\\0\\0\\1\\0"),
             "samples": (0x28, 2, "US", 1), "colours": (0x28, 4, "CS", "MONOCHROME2"),
             "planar": (0x28, 6, "US", 0), "rows": (0x28, 0x10, "US", 2),
             "columns": (0x28, 0x11, "US", 3), "spacing": (0x28, 0x30, "DS", "0.5\\0.25"),
             "allocated": (0x28, 0x100, "US", 16), "stored": (0x28, 0x101, "US", 16),
             "high": (0x28, 0x102, "US", 15), "signed": (0x28, 0x103, "US", 1),
             "intercept": (0x28, 0x1052, "DS", "-4"), "slope": (0x28, 0x1053, "DS", "2")}
    body = b"".join([
        element(8, 0x16, "UI", storage), element(8, 0x60, "CS", "CT"),
        element(0x20, 0xE, "UI", series),
        *(element(*entry[:3], changes.get(name, entry[3])) for name, entry in image.items()),
        element(0x7FE0, 0x10, "OW", files.pack("<", "h", values))])
    # DICOM's deflate has neither zlib's header nor its checksum.
    return b"".join([bytes(128), b"DICM", struct.pack("<2H2sHI", 2, 0, b"UL", 4, len(meta)), meta,
                     zlib.compress(body)[2:-4] if deflated else body])


def test_a_results_folder_gives_a_mask_and_its_extras() -> None:
    plans = shutil.copytree(FLAT, Path("model")) / "dataset.json"
    plans.write_text(plans.read_text().replace('"organ"', '"=1+\\"a\\""'))
    case, = report("segment model --input model/scan_0000.nii.gz --output y.nii.gz --volumes "
                   "--picture --probabilities")["cases"]
    (mask, geometry), scan = map(files.read_nifti, [Path("y.nii.gz"), FLAT / "scan_0000.nii.gz"])
    assert (mask.shape, geometry) == (scan[0].shape, scan[1])
    voxel = geometry["pixdim"][1] * geometry["pixdim"][2] * geometry["pixdim"][3] / 1000
    amount = list(mask.values).count(1) * voxel
    assert amount > 0 and abs(case["labels"][0]["milliliters"] - amount) < 1e-4
    assert Path("y_volumes.csv").read_text().splitlines()[:2] == [
        "label,milliliters", f'"\'=1+""a""",{amount:.3f}']
    assert files.read_nifti(Path("y_probabilities.nii.gz"))[0].shape == [*mask.shape, 4]
    assert Path("y.png").read_bytes().startswith(b"\x89PNG")


def test_a_batch_skips_finished_cases_and_goes_past_bad_ones() -> None:
    write_passing_model()
    os.mkdir("in")
    scan = files.nifti(counting(2, 1, 1))
    for name, data in [("a_0000.nii", scan), ("a_0001.nii", scan), ("b_0000.nii", scan[:-1]),
                       ("c_0001.nii", scan), ("d_0000.nii.gz", gzip.compress(scan)),
                       ("._a_0000.nii", b"junk"), ("notes.txt", b"")]:
        write(f"in/{name}", data)
    line = FIND.replace("y.nii", "out") + "in"
    process = start(line)
    out, err = (stream.decode() for stream in process.communicate())
    assert process.returncode == 1 and "truncated" in err and "modality 0000" in err, err
    assert f"wrote out{system.SEPARATOR}d.nii.gz" in out
    assert sorted(os.listdir("out")) == ["a.nii", "d.nii.gz"]
    write("out/a.nii", b"finished")
    write("in/b_0000.nii", scan)
    os.remove("in/c_0001.nii")
    assert [case["skipped"] for case in report(line)["cases"]] == [True, False, True]
    assert Path("out/a.nii").read_bytes() == b"finished"
    fails(FIND + "in", 2, "--output is a folder")


def test_a_batch_may_be_at_any_path() -> None:
    write_passing_model()
    place = "/".join(["t\u00eates\U0001f9e0", *["a" * 60] * 5])
    os.makedirs(place)
    write(f"{place}/\u00e5_0000.nii", files.nifti(Array([2, 1, 1], [0, 1])))
    line = FIND.replace("y.nii", f"{place}/new/masks") + place
    for _ in range(2):
        process = start(line)
        printed = process.communicate()
        assert process.returncode == 0, printed
        assert os.listdir(f"{place}/new/masks") == ["\u00e5.nii"]
    assert files.read_nifti(Path(f"{place}/new/masks/\u00e5.nii"))[0] == Array([2, 1, 1], [0, 1])


def test_a_dicom_series_is_sorted_scaled_and_placed() -> None:
    system.need(system.HAS_ITK, "it needs ITK")
    write_passing_model()
    os.mkdir("ct")
    for name, height in [("IM2", 5), ("IM10", 8), ("IM1", 11)]:
        write(f"ct/{name}", dicom(height, [3 if i == height // 3 else 2 for i in range(6)]))
    write("ct/Thumbs.db", b"junk")
    succeeds(FIND + "ct")
    mask, geometry = files.read_nifti(Path("y.nii"))
    assert [i for i, label in enumerate(mask.values) if label] == [1, 8, 15]
    assert geometry["forms"][6:] == [-0.25, 0, 0, -1, 0, -0.5, 0, -2, 0, 0, 3, 5]
    whole = dicom(14, [0] * 6)
    for data, text in [(dicom(17, [0] * 6), "slices are missing"),
                       (dicom(8, [0] * 6), "same place"),
                       (dicom(14, [0] * 6, "1.2.4"), "mixes 2 series"),
                       *((whole[:end], "IM3") for end in range(132, len(whole), 23)),
                       (whole[:-2], "IM3"),
                       (whole.replace(b"UL", b"TL"), "(0002,0000) has the value representation TL"),
                       (whole.replace(b"CS", b"CQ"), "(0008,0060) has the value representation CQ"),
                       (whole.replace(b"\x10\0US", b"\x10\0DS"), "(0028,0010) has the value"),
                       (whole.replace(b"\2\0US\2\0\1", b"\2\0US\2\0\5"), "5 samples")]:
        write("ct/IM3", data)
        fails(FIND + "ct", 1, text)


def test_dicom_pixels_are_read_as_described_or_refused() -> None:
    system.need(system.HAS_ITK, "it needs ITK")
    write_passing_model()
    values = [2, 3, 2, 2, 3, 3]
    pixels, mark = b"\xe0\x7f\x10\0", struct.Struct("<2HI").pack
    icon = (struct.pack("<2H2s2xi", 0x88, 0x200, b"SQ", -1) + mark(0xFFFE, 0xE000, 2**32 - 1)
            + struct.pack("<2H2s2H", 0x28, 2, b"US", 2, 5)
            + mark(0xFFFE, 0xE00D, 0) + mark(0xFFFE, 0xE0DD, 0))
    write("x.dcm", dicom(0, values).replace(pixels, icon + pixels))
    fails(FIND + "x.dcm", 1, "5 samples")
    changes: Any
    for deflated in (False, True):
        for changes in [{}, {"stored": 12, "high": 11}, {"spacing": " +5E-1 \\ .25"}]:
            write("x.dcm", dicom(0, values, deflated=deflated, **changes))
            succeeds(FIND + "x.dcm")
            assert files.read_nifti(Path("y.nii"))[0].values == [0, 1, 0, 0, 1, 1]
        write("x.dcm", dicom(0, values, deflated=deflated)[:-4])
        fails(FIND + "x.dcm", 1, "truncated")
        for changes, text in [({"stored": 5, "high": 4}, "5 bits in a rescaled sample of 16"),
                              ({"allocated": 8, "stored": 7}, "7 bits in a rescaled sample of 8"),
                              ({"allocated": 12, "stored": 12}, "sample of 12"),
                              ({"stored": 17}, "17 bits in a sample of 16"),
                              ({"rows": 3}, "12 bytes of pixels, and its sizes need 18"),
                              ({"planar": 2}, "Planar Configuration"),
                              ({"colours": "CMYK", "samples": 4}, "CMYK"),
                              ({"colours": "RGB"}, "1 samples for each pixel of RGB"),
                              ({"colours": "RGB", "samples": 3}, "colours are rescaled"),
                              ({"colours": "PALETTE COLOR", "intercept": "0", "slope": "1"},
                               "no palette"),
                              ({"spacing": "0,5\\0,25"}, "Pixel Spacing is \"0,5"),
                              ({"spacing": "0\\0"}, "Pixel Spacing is 0"),
                              ({"position": "1\\2"}, "not 3 numbers"),
                              ({"orientation": "1\\0\\0\\1\\0\\0"}, "does not span a plane"),
                              ({"slope": "0"}, "Rescale Slope is 0")]:
            write("x.dcm", dicom(0, values, deflated=deflated, **changes))
            fails(FIND + "x.dcm", 1, text)


def test_a_pair_of_header_and_image_opens_by_either_name() -> None:
    write_passing_model()
    whole = files.nifti(Array([2, 1, 1], [0, 1]))
    header = whole[:108] + bytes(4) + whole[112:344]
    for magic, names in [(b"ni1\0", ("a.hdr", "a.img")), (bytes(4), ("B.HDR", "B.IMG"))]:
        write(names[0], header + magic)
        fails(FIND + names[0], 1, names[1])
        write(names[1], whole[-8:])
        for name in names:
            succeeds(FIND + name)
            assert files.read_nifti(Path("y.nii"))[0] == Array([2, 1, 1], [0, 1])


def test_damaged_scans_are_refused() -> None:
    write_passing_model()
    write("x.nii", files.nifti(Array([20, 20, 20], [i * i % 7 for i in range(8000)])))
    write("z.nii", files.nifti(counting(2, 1, 1)))
    fails(FIND + "x.nii z.nii", 1, "z.nii has 2 x 1 x 1")
    system.need(system.HAS_ITK, "it needs ITK")
    for axes, channels, text in [(-1, 1, "-1 axes"), (2**31, 1, "axes"), (3, 0, "no channels")]:
        write("x.mha", f"ObjectType = Image\nNDims = {axes}\nDimSize = 1 1 1\n"
                       f"ElementNumberOfChannels = {channels}\nElementType = MET_UCHAR\n"
                       "ElementDataFile = LOCAL\n1".encode())
        fails(FIND + "x.mha", 1, text)
    for name in ("x.nrrd", "x.mha"):
        succeeds(FIND.replace("y.nii", name) + "x.nii")
        write(name, Path(name).read_bytes()[:-30])
        process = start(FIND + name)
        assert name in process.communicate()[1].decode() and process.returncode == 1, name


def test_wrong_usage_says_what_is_needed() -> None:
    write_passing_model()
    write("x.nii", files.nifti(counting(2, 1, 1)))
    for line, text in [
        ("segment m --output y.nii --input x.nii", "--orientation"),
        ("segment m --output y.nii --input x.nii --orientation RAS", "--window"),
        (FIND + "x.nii --folds 0", "results folder"), (FIND + "x.nii --step 0", "--step"),
        (FIND.replace("y.nii", "x.nii") + "x.nii", "would replace the input"),
        (FIND.replace("y.nii", "y.npy") + "x.nii", ".nii.gz"),
    ]:
        fails(line, 2, text)


def test_progress_shows_the_time_left_and_an_interrupt_leaves_no_file() -> None:
    write_passing_model()
    write("x.nii", files.nifti(counting(2, 2, 2)))
    before = folder()
    screen, terminal = system.open_terminal()
    process = start(FIND + "x.nii --spacing 0.004 --mirroring --picture", stderr=terminal,
                    **system.INTERRUPTIBLE)
    os.close(terminal)
    shown = b""
    while b" left" not in shown:
        shown += os.read(screen, 99)
    process.send_signal(signal.SIGINT)
    assert process.communicate()[0] == b"" and process.returncode == -signal.SIGINT
    assert folder() == before


if __name__ == "__main__":
    sys.exit(main(globals()))
