"""A link to the core's Verilog under Verilator, with the preset's memory profile."""

import ctypes
import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

import hdl
from fpga.toolchain import VERILATOR, cached, say
from golden.errors import InputError
from hdl.core import Core
from hdl.lib.block import Block
from hdl.preset import MemoryProfile, Preset
from hdl.verilog import generate, write_files

_HARNESS = Path(__file__).with_name("harness.cpp")
_LIBRARY = "core.so"
_FLAGS = (
    *("--cc", "--exe", "--build", "--prefix", "Vcore", "-O3", "--x-assign", "fast", "--x-initial", "fast"),
    *("-o", _LIBRARY),
    *("-CFLAGS", "-fPIC -fvisibility=hidden", "-MAKEFLAGS", "OPT_FAST=-O1 OPT_SLOW=-O0 OPT_GLOBAL=-O1"),
    # The compiler that comes with Verilator may be newer than the system's C++ library.
    *("-LDFLAGS", "-shared -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL"),
)
_FLAT_COLUMNS = 4
_COLUMN_APART = {"column.vlt": '`verilator_config\nhier_block -module "rampnpu_column"\n'}
"""Many columns build several times faster as one piece of code than as a copy each."""


def _digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:16]


def compile_simulator(
    title: str,
    name: str,
    top: Callable[[], Block],
    settings: object,
    harness: Sequence[Path],
    sources: Sequence[Path] = (),
) -> Path:
    """The library of `top` as the class Vcore within `harness`, from the cache unless either has changed.

    The Verilog of `top`, whose module is `name`, must follow from `settings`, `hdl` and further `sources`.
    """
    texts = [path.read_bytes() for path in [*sorted(Path(hdl.__file__).parent.rglob("*.py")), *sources]]
    digest = _digest([name, settings, version("amaranth"), *texts])
    verilog = cached(f"verilog/{digest}", lambda folder: write_files(folder, generate(top())))
    files = {path.name: path.read_text() for path in [*sorted(verilog.glob("*.v")), *harness]}
    if files.get("rampnpu_mac_array.v", "").count("rampnpu_column ") > _FLAT_COLUMNS:
        files = _COLUMN_APART | files

    def compile_verilog(folder: Path) -> None:
        say(f"Building the simulator for {title}; later runs reuse it")
        (work := folder / "work").mkdir()
        write_files(work, files)
        apart = ["--hierarchical"] if _COLUMN_APART.keys() <= files.keys() else []
        compiled = [file for file in files if not file.endswith(".h")]
        VERILATOR.run([*_FLAGS, *apart, "--top-module", name, "-j", os.cpu_count(), *compiled], folder=work)
        (work / "obj_dir" / _LIBRARY).rename(folder / _LIBRARY)
        shutil.rmtree(work)

    return cached(f"simulators/{_digest([_FLAGS, files])}", compile_verilog) / _LIBRARY


def build(preset: Preset) -> Path:
    """The simulator of `preset`."""
    circuit = replace(preset, name="", clock_mhz=1, memory=MemoryProfile())
    return compile_simulator(
        preset.name, "rampnpu_core", lambda: Core(preset, preset.family.portable()), circuit, [_HARNESS]
    )


class VerilatorLink:
    """One simulated core. Several can run at once, each in its own thread.

    In each cycle, each channel of the memory pauses with the chance `stalls`. `writes` counts how often
    the core has written each beat of the workspace.
    """

    def __init__(self, preset: Preset, *, stalls: float = 0) -> None:
        self._library = library = ctypes.CDLL(str(build(preset)))
        library.create.restype = ctypes.c_void_p
        library.read_register.restype = library.write_register.restype = ctypes.c_int64
        profile = np.array(astuple(preset.memory), np.uint32)
        self._system = ctypes.c_void_p(library.create(profile.ctypes, ctypes.c_double(stalls)))
        # Not zero, so that a core that ignored its base register would be caught.
        self._base = 1 << (preset.address_bits - 1)
        self._beat = preset.beat
        self._memory = self.writes = np.zeros(0, np.uint8)

    @staticmethod
    def _answered(value: int) -> int:
        if value < 0:
            raise InputError("the simulated core's registers do not answer")
        return value

    def read_register(self, offset: int) -> int:
        return self._answered(self._library.read_register(self._system, offset))

    def write_register(self, offset: int, value: int) -> None:
        self._answered(self._library.write_register(self._system, offset, ctypes.c_uint32(value)))

    def allocate(self, size: int) -> int:
        # Real memory is not blank either.
        self._memory, self.writes = np.full(size, 0xA5, np.uint8), np.zeros(-(-size // self._beat), np.uint8)
        extent = ctypes.c_uint64(self._base), ctypes.c_uint64(size)
        self._library.attach(self._system, self._memory.ctypes, self.writes.ctypes, *extent)
        return self._base

    def read(self, offset: int, size: int) -> bytes:
        return self._memory[offset : offset + size].tobytes()

    def write(self, offset: int, content: bytes) -> None:
        self._memory[offset : offset + len(content)] = np.frombuffer(content, np.uint8)

    def wait(self, cycles: int) -> None:
        self._library.run(self._system, ctypes.c_uint64(cycles))

    def close(self) -> None:
        self._library.destroy(self._system)
        self._system = ctypes.c_void_p()
