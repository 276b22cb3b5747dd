"""Starts a process for each system, and talks to it.

The C driver and the peers answer the same lines:

    (on starting)   ->  started PID
    build           ->  built                 makes the model and the inputs
    save PREFIX     ->  saved COUNT           one step; writes PREFIX.0 and on, as raw float32
    time SECONDS    ->  times T1 T2 ...       steps for that long, and at least once
    compare PATH.N  ->  error FRACTION        peers only: against the result N that it saved
"""

import hashlib
import os
import select
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cases import NCNN, ONNX_RUNTIME, OPENVINO, OTHER_BUILD, PYTORCH, TENON, TENSORFLOW
from environments import CACHE, HERE, PACKAGES, Failure, installed_version, packages_of, python_of
from limits import confine, die_with_parent
from workload import Workload

# Each system's environment or set of packages, its package, and its module here.
PEER_SOURCES = {
    PYTORCH: ("peers", "pytorch", "peer_torch"),
    ONNX_RUNTIME: ("peers", "onnxruntime", "peer_onnxruntime"),
    TENSORFLOW: ("tensorflow", "tensorflow", "peer_tensorflow"),
    OPENVINO: ("runtimes", "openvino", "peer_openvino"),
    NCNN: ("runtimes", "ncnn", "peer_ncnn"),
}

ISA_VARIABLES = ("ATEN_CPU_CAPABILITY", "ONEDNN_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS",
                 "OPENBLAS_CORETYPE")
ISA_LIMITS = {
    "sse4": ("default", "SSE41", "SSE4_2", "Nehalem"),
    "avx2": ("avx2", "AVX2", "AVX2", "Haswell"),
    "avx512": ("avx512", "AVX512_CORE", "AVX512", "SkylakeX"),
}
# With these, malloc never gives memory back, so a step does not fault in fresh pages.
TUNED_MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}


@dataclass(frozen=True)
class Cuda:
    # Whether Tenon's kernels run on the CPU. PyTorch's then do too.
    emulator: bool
    pytorch_version: str


@dataclass(frozen=True)
class Settings:
    build: Path
    threads: int
    vector_target: str | None
    # Whether the CPU has a wider instruction set than vector_target.
    held_back: bool
    tenon_only: bool
    tuned_malloc: bool
    rounds: int
    turn_seconds: float
    timeout_seconds: float
    memory_bytes: int
    # Set with --device cuda, where the peer is the PyTorch of the running interpreter.
    cuda: Cuda | None = None
    # Another build, whose libraries take turns with this one's in place of the peers.
    against: Path | None = None

    @property
    def driver(self) -> Path:
        return self.build / "tests/bench/driver"

    def driver_command(self, work: Workload) -> list[str]:
        target = [f"target={self.vector_target}"] if self.vector_target else []
        return [str(self.driver), *work.words(), f"threads={self.threads}", *target]


class Worker:
    """One system in one set-up. It is stopped between its turns, so its threads cannot spin."""

    def __init__(self, system: str, setup: str, channel: socket.socket,
                 process: "subprocess.Popen[bytes] | None") -> None:
        self.system = system
        self.setup = setup
        self.samples: list[float] = []
        self.error: float | None = None
        self.resident_before = 0
        self._channel = channel
        self._replies = channel.makefile("r")
        self._process = process
        self._pid = process.pid if process else None

    def __str__(self) -> str:
        return f"{self.system} ({self.setup})"

    def begin_building(self, watch_memory: bool) -> None:
        self._pid = int(self.reply("started")[0])
        if watch_memory:
            Path(f"/proc/{self._pid}/clear_refs").write_text("5")  # Resets the peak.
            self.resident_before = self.memory("VmRSS")
        self.send("build")

    def send(self, line: str) -> None:
        with suppress(BrokenPipeError):  # The missing reply reports it.
            self._channel.sendall(f"{line}\n".encode())

    def reply(self, expected: str) -> list[str]:
        try:
            words = self._replies.readline().split()
        except TimeoutError:
            raise Failure(f"{self} gave no answer in {self._channel.gettimeout():g} s") from None
        except ConnectionResetError:
            words = []
        if words[:1] != [expected]:
            raise Failure(f"{self} {self._ending()}")
        return words[1:]

    def _ending(self) -> str:
        if self._process:
            with suppress(subprocess.TimeoutExpired):
                status = self._process.wait(1)
                self._pid = None
                return f"ended: {signal.strsignal(-status) if status < 0 else f'status {status}'}"
        return "ended early"

    def ask(self, line: str, expected: str) -> list[str]:
        self.send(line)
        return self.reply(expected)

    def time(self, seconds: float) -> list[float]:
        return [float(word) for word in self.ask(f"time {seconds}", "times")]

    def memory(self, field: str) -> int:
        for line in Path(f"/proc/{self._pid}/status").read_text().splitlines():
            if line.startswith(f"{field}:"):
                return int(line.split()[1]) * 1024
        raise Failure(f"{self} ended early")

    def _signal(self, number: signal.Signals) -> None:
        if self._pid:
            with suppress(ProcessLookupError):
                os.kill(self._pid, number)

    def pause(self) -> None:
        self._signal(signal.SIGSTOP)

    @contextmanager
    def turn(self) -> Iterator[None]:
        self._signal(signal.SIGCONT)
        yield
        self.pause()

    def close(self) -> None:
        self._signal(signal.SIGKILL)
        if self._process:
            self._process.wait()
        self._replies.close()
        self._channel.close()


class Launcher:
    """Starts workers. A peer is imported once, by a server that forks for each of them."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._servers: dict[tuple[str, bool], tuple[socket.socket, subprocess.Popen[bytes]]] = {}

    def environment(self, onednn_in_tensorflow: bool = False) -> dict[str, str]:
        """A peer's."""
        threads = str(self.settings.threads)
        return {
            **(TUNED_MALLOC if self.settings.tuned_malloc else {}),
            "OMP_NUM_THREADS": threads,
            "MKL_NUM_THREADS": threads,
            # What torch.compile caches for one thread count can fail with another.
            "TORCHINDUCTOR_CACHE_DIR": str(CACHE / "inductor" / threads),
            "TF_ENABLE_ONEDNN_OPTS": str(int(onednn_in_tensorflow)),
            "TF_CPP_MIN_LOG_LEVEL": "3",
            "PYTHONWARNINGS": "ignore",
        }

    def spawn(self, command: list[str], stdin: int | None = None, stdout: int | None = None,
              environment: dict[str, str] | None = None) -> "subprocess.Popen[bytes]":
        target = self.settings.vector_target if self.settings.held_back else None
        limits = dict(zip(ISA_VARIABLES, ISA_LIMITS[target])) if target else {}
        return subprocess.Popen(command, stdin=stdin, stdout=stdout,
                                env={**os.environ, **limits, **(environment or {})},
                                preexec_fn=self._confine)

    def _confine(self) -> None:
        if self.settings.cuda:
            die_with_parent()  # NVIDIA's driver maps far more memory than it uses.
        else:
            confine(self.settings.memory_bytes)

    def run(self, command: list[str],
            environment: dict[str, str] | None = None) -> tuple[str, float]:
        """Runs a command to its end. Gives its output, and the seconds until that began."""
        began = time.perf_counter()
        with self.spawn(command, None, subprocess.PIPE, environment) as process:
            try:
                if not select.select([process.stdout], [], [], self.settings.timeout_seconds)[0]:
                    raise subprocess.TimeoutExpired(command, self.settings.timeout_seconds)
                seconds = time.perf_counter() - began
                output, _ = process.communicate(timeout=self.settings.timeout_seconds)
            except subprocess.TimeoutExpired:
                process.kill()
                raise Failure(f"this ran out of time: {shlex.join(command)}") from None
        if process.returncode:
            raise Failure(f"this failed: {shlex.join(command)}")
        return output.decode(), seconds

    def peer_command(self, system: str, script: str, *arguments: str) -> list[str]:
        source = PEER_SOURCES[system][0]
        if source not in PACKAGES:
            return ["env", f"PYTHONPATH={packages_of(source)}",
                    *self.peer_command(PYTORCH, script, *arguments)]
        python = sys.executable if self.settings.cuda else python_of(source)
        return [str(python), str(HERE / script), *arguments]

    def start(self, system: str, setup: str, work: Workload, fresh: bool = False) -> Worker:
        """A `fresh` peer is not forked, so its resident memory is its own."""
        ours, theirs = socket.socketpair()
        ours.settimeout(self.settings.timeout_seconds)
        process = None
        with theirs:
            if system in (TENON, OTHER_BUILD):
                command = self.settings.driver_command(work.changed(layout=setup, serve=1))
                if system == OTHER_BUILD:
                    folder = self.settings.against
                    command = ["env", f"LD_LIBRARY_PATH={folder}/src:{folder}/src/onnx", *command]
                process = self.spawn(command, theirs.fileno(), theirs.fileno())
            else:
                if self.settings.cuda and self.settings.cuda.emulator:
                    work = work.changed(device="cpu")
                words = work.changed(setup=setup, threads=self.settings.threads).words()
                if fresh:
                    command = self.peer_command(system, "peer.py", PEER_SOURCES[system][2], *words)
                    process = self.spawn(command, theirs.fileno(), None, self.environment())
                else:
                    self._fork(system, setup == "onednn", shlex.join(words), theirs)
        return Worker(system, setup, ours, process)

    def _fork(self, system: str, onednn: bool, request: str, channel: socket.socket) -> None:
        if (system, onednn) not in self._servers:
            command = self.peer_command(system, "peer.py", PEER_SOURCES[system][2])
            ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with theirs:
                server = self.spawn(command, theirs.fileno(), None, self.environment(onednn))
            self._servers[system, onednn] = ours, server
        with suppress(ConnectionError):  # The worker's missing reply reports it.
            socket.send_fds(self._servers[system, onednn][0], [request.encode()],
                            [channel.fileno()])

    @cached_property
    def exports(self) -> Path:
        """The folder of exported networks, named after all that they depend on."""
        recipe = [(HERE / name).read_text()
                  for name in ("networks.py", "small_models.py", "export.py", "onnx_models.py")]
        if self.settings.cuda:
            versions = [self.settings.cuda.pytorch_version]
        else:
            versions = [installed_version("peers", name) for name in ("pytorch", "onnxruntime")]
        return CACHE / "exports" / hashlib.sha256(repr((recipe, versions)).encode()).hexdigest()[:8]

    def exported(self, work: Workload) -> Path:
        """The folder that holds a network's weights and each peer's form of it."""
        # An ONNX file has a dynamic batch.
        script, form = (("onnx_models.py", work["exporter"]) if work.kind == "onnx"
                        else ("export.py", f"{work.kind}-{work['batch']}"))
        folder = self.exports / f"{work['model']}-{form}x{work['size']}"
        if not folder.exists():
            command = self.peer_command(PYTORCH, script, str(folder), *work.words())
            self.run(command, self.environment())
        return folder

    def close(self) -> None:
        for channel, server in self._servers.values():
            channel.close()
            server.kill()
            server.wait()
