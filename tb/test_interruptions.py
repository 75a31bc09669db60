"""Commands that are killed, or that run at the same time."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fpga.toolchain import cached
from golden.files import new_folder
from golden.model import Model
from golden.starter import write_starter

# Runs a command, and dies without any clean-up once it has opened so many files for writing.
_DYING = """import os, runpy, signal, sys
left = int(sys.argv.pop(1))
def count(event, arguments):
    global left
    if event == "open" and ".partial-" in str(arguments[0]) and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        if not (left := left - 1):
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""
_BUILDER = """import os, sys, time
from fpga.toolchain import cached
def make(folder):
    with (folder.parent / "attempts").open("a") as log:
        log.write("x")
    (folder / sys.argv[1]).touch()
    os._exit(9) if sys.argv[1] == "half" else time.sleep(1)
print(*sorted(path.name for path in cached("thing", make).iterdir()))
"""


def python(*words, **options):
    return subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True, **options)


def together(*commands):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda words: python(*words), commands))


def contents(path):
    return {each.name: each.read_bytes() for each in ([path] if path.is_file() else path.iterdir())}


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    """By name: a command but for the path of its output, which the ones after it read."""
    folder = tmp_path_factory.mktemp("interrupted")
    files, model = write_starter(folder / "starter", calibration=1, test=1), folder / "model"
    found = {
        "model": ["golden", "quantize", files.cfg, "--calib", files.calib, "-o"],
        "dump": ["golden", "run", model, files.scene, "--dump"],
        "image": ["fpga", "compile", model, "--board", "nexys-a7", "-o"],
    }
    for name, words in found.items():
        python("-m", *words, folder / name, check=True)
    return {name: (words, folder / name) for name, words in found.items()}


@pytest.mark.parametrize(("name", "files"), [("model", 1), ("dump", 3), ("image", 2)])
def test_a_killed_command_leaves_the_earlier_output(commands, name, files):
    words, output = commands[name]
    before = contents(output)
    assert python("-c", _DYING, files, *words, output).returncode == -signal.SIGKILL
    assert contents(output) == before
    python("-m", *words, output, check=True)
    assert contents(output) == before


def test_two_commands_write_one_model_at_once(commands, tmp_path):
    words, sound = commands["model"]
    assert [each.returncode for each in together(*[["-m", *words, tmp_path / "model"]] * 2)] == [0, 0]
    assert contents(tmp_path) == contents(sound)
    Model.load(tmp_path / "model")


def test_an_interrupt_between_the_two_renames_keeps_the_old_folder(tmp_path, monkeypatch):
    rename = Path.rename

    def interrupted(path, target):
        if path.name == "new":
            raise KeyboardInterrupt
        return rename(path, target)

    (folder := tmp_path / "out").mkdir()
    (folder / "a").write_text("old")
    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt), new_folder(folder, owned=("a",)):
        pass
    assert contents(folder) == {"a": b"old"} and list(tmp_path.iterdir()) == [folder]


def test_the_cache_redoes_a_killed_build_and_builds_once_for_two(tmp_path, monkeypatch):
    monkeypatch.setenv("RAMPNPU_CACHE", str(tmp_path))
    assert python("-c", _BUILDER, "half").returncode == 9
    results = together(*[["-c", _BUILDER, "whole"]] * 2)
    assert [each.stdout for each in results] == [".complete whole\n"] * 2
    assert (tmp_path / "attempts").read_text() == "xx"
    assert (cached("thing", pytest.fail) / "whole").exists()
