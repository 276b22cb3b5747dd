"""What differs between the systems and builds on which the command is tested."""

import os
import re
import signal
import subprocess
import sys
from typing import Any

# scripts/check-targets sets these two variables. The launcher is Wine or qemu.
COMMAND = [*os.environ.get("TENON_TEST_LAUNCHER", "").split(), os.path.abspath(sys.argv[1])]
HAS_ITK = "TENON_TEST_WITHOUT_ITK" not in os.environ

IS_WINDOWS = COMMAND[-1].endswith(".exe")
SEPARATOR = "\\" if IS_WINDOWS else "/"
IS_LINUX = sys.platform == "linux" and not IS_WINDOWS

# Options of Popen. A shell starts a background job with this signal ignored.
INTERRUPTIBLE: dict[str, Any] = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}


class Skipped(Exception):
    """Ends a test, which counts as skipped."""


def need(condition: bool, reason: str) -> None:
    if not condition:
        raise Skipped(reason)


def outputs_of(process: "subprocess.Popen[Any]") -> tuple[Any, bytes]:
    """Leaves out what Wine itself sometimes prints as it stops a program's threads."""
    out, err = process.communicate()
    return out, re.sub(rb"(?m)^wine client error:.*\n", b"", err)


def with_room_for(size: int) -> dict[str, Any]:
    """Options of Popen under which no file can grow past that size."""
    need(not IS_WINDOWS, "Windows cannot limit the size of files")
    import resource
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


def open_terminal() -> tuple[int, int]:
    need(not IS_WINDOWS, "it needs a POSIX terminal")
    return os.openpty()
