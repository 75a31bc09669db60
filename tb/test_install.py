"""The package as users install it, away from this checkout."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tb import ROOT
from tb.manual import examples


def pip(*words):
    subprocess.run([sys.executable, "-m", "pip", "-q", *map(str, words), "--no-deps"], check=True)


def files(folder):
    return {
        path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"
    }


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="the packages are built from the last commit")
def test_a_wheel_and_a_git_url_give_a_package_that_runs_the_manual(tmp_path):
    site, cloned, work = tmp_path / "from wheel", tmp_path / "from git", tmp_path / "내 work"
    pip("wheel", f"git+{ROOT.as_uri()}", "-w", tmp_path)
    pip("install", *tmp_path.glob("*.whl"), "--target", site)
    pip("install", f"git+{ROOT.as_uri()}", "--target", cloned)
    tracked = subprocess.check_output(
        ["git", "ls-tree", "-r", "--name-only", "HEAD", "golden", "hdl", "fpga"], cwd=ROOT, text=True
    )
    for folder in (site, cloned):
        assert set(map(Path, tracked.splitlines())) - files(folder) == set()

    def python(*words):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, *words], cwd=work, env=environment, text=True)

    work.mkdir()
    assert python("-c", "import hdl; print(hdl.__file__)").startswith(str(site))
    python("-m", "golden.starter", "-o", "build/demo/starter")
    network = "build/demo/starter/starter.cfg", "--calib", "build/demo/starter/calib"
    python("-m", "golden", "quantize", *network, "-o", "build/demo/starter.model")
    commands = (shlex.split(example.text)[1:] for example in examples("docs/accelerator.md"))
    results = [json.loads(python(*words, "--json")) for words in commands]
    assert results[0]["mismatches"] == 0 < len(results[0]["detections"])
    assert (work / "build/verilog/rampnpu_core.v").exists()
