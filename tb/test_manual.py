"""Every example in the manual runs as it is written, on small stand-ins for the files that it names."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import hdl.preset
from fpga.toolchain import ICARUS
from golden.darknet import load_darknet
from golden.dump import write_dump
from golden.model import Model
from golden.quantization import choose_images, observe, quantize
from golden.starter import write_starter
from golden.study.resnet20 import resnet20
from tb import ROOT
from tb.fpga.boards import TINY_FILE
from tb.golden.networks import noise, write_mixed
from tb.golden.onnx.modules import export, from_darknet, randomized, resnet18
from tb.manual import PAGES, examples

INSTALLED = "docs/accelerator.md"
"""test_install.py runs this page from a wheel."""

SHORTER = {
    "golden search": "--trials 2",
    "golden system": "--limit 1 --chips 1",
    "golden study": "--only detector --methods bskmq --bits 3 --samples 2",
    "golden.starter.train": "--steps 20",
    "golden.starter -o": "--test-scenes 2",
    "make soak": "SOAK='--count 2 --presets packed'",
    "make mutation": "--dry-run",
    "make coverage": "--dry-run",
    "make bench": "--dry-run",
    "make bitstream": "--dry-run",
    "make sim": "T=fifo PYTEST_ADDOPTS=tb/hdl/lib PYTEST_XDIST_AUTO_NUM_WORKERS=0",
    "make test": "--dry-run",
}
"""Flags that are added to commands that take minutes. A dry run shows only that the target exists."""


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """A folder with all the files that the manual's reader is taken to have."""
    folder = tmp_path_factory.mktemp("manual")
    files = write_starter(folder / "build/starter", calibration=2, test=34)
    graph = load_darknet(files.cfg)
    model = quantize(graph, observe(graph, choose_images(files.calib)))
    model.save(folder / "net.model")
    small = load_darknet(write_mixed(folder))
    quantize(small, observe(small, [noise(0)])).save(folder / "small.model")
    for name in ("net", "yolov3-tiny", "aix256"):
        for suffix in (".cfg", ".weights", ".names"):
            shutil.copy(files.cfg.with_suffix(suffix), folder / f"{name}{suffix}")
    shutil.copy(folder / "net.names", folder / "coco.names")
    for name in ("photo.jpg", "dog.jpg"):
        shutil.copy(files.scene, folder / name)
    shutil.copytree(files.test, folder / "labelled")
    (folder / "images").mkdir()
    for name, image in zip(("close", "long"), choose_images(files.test, 2), strict=True):
        shutil.copy(image, folder / f"images/{name}.png")
        shutil.copy(image.with_suffix(".txt"), folder / f"images/{name}.txt")
        write_dump(folder / "heads" / name, model, model.run_heads(model.prepare(image)[0]))
    for name, target in {
        "photos": "images",
        "bench": "vectors",
        "cifar10": "images",
        "imagenet": "images",
    }.items():
        (folder / name).symlink_to(target)
    (folder / "xquad.en.json").touch()
    (folder / "reference-multipliers.txt").write_text("32 64\n" * len(graph.convolutions))
    (folder / "imagenet.names").write_text("cat\ndog\n")
    levels = re.search(r"```json\n(.*?)```", (ROOT / "docs/levels.md").read_text(encoding="utf-8"), re.S)[1]
    (folder / "levels.json").write_text(levels)
    export(from_darknet(graph), folder / "tiny.onnx", graph.input_shape[:2])
    save_file(randomized(resnet20()).state_dict(), folder / "resnet20.safetensors")
    pixels = np.random.default_rng(0).integers(0, 256, (130, 32, 32, 3), np.uint8)
    np.savez(folder / "cifar10.npz", images=pixels, labels=np.arange(130) % 10)
    return folder


def given_names(page):
    """What a page's Python takes its reader to have."""
    model = Model.load("net.model")
    if page != "docs/imc.md":
        network = randomized(resnet18(width=2, classes=2))
        return {"torch": torch, "network": network, "model": model, "my_hardware": model.run_heads}
    network, batches = nn.Sequential(), [torch.rand(2, 3, 4, 4)]
    network.layer1 = nn.Sequential()
    network.layer1.conv1 = nn.Conv2d(3, 2, 3)
    return {"model": network, "batches": batches, "score": lambda net: float(net(batches[0]).sum())}


def run_command(command):
    command = command.partition("#")[0].strip()
    if extra := re.fullmatch(r'pip install "\.\[(\w+)\]"', command):
        assert (
            extra[1]
            in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        )
        return
    command += "".join(f" {flags}" for words, flags in SHORTER.items() if words in command)
    if command.startswith("make "):
        command += f" -C '{ROOT}' DEMO='{Path.cwd()}/demo'"
    path = os.pathsep.join([str(Path(sys.executable).parent), ICARUS.search_path()])
    done = subprocess.run(
        command, shell=True, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize("page", [page for page in PAGES if page != INSTALLED and any(examples(page))])
def test_the_examples_run(page, stand_ins, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "reader", symlinks=True))
    if page == "docs/ulx3s.md":  # The real core takes minutes to load over a simulated serial line.
        shutil.copy(TINY_FILE, "ulx3s.toml")
        monkeypatch.setattr(hdl.preset, "FOLDER", Path())
        monkeypatch.setenv("RAMPNPU_SERIAL_TIMEOUT", "60")
    names = given_names(page)
    for example in examples(page):
        if example.language == "python" and not example.marked:
            exec(example.text, names)
        elif not example.marked:
            run_command(example.text)


def test_examples_are_found_in_every_form():
    found = [example for page in PAGES for example in examples(page)]
    assert sum(example.text.startswith("python -m") for example in found) == sum(
        len(re.findall(r"^ *python -m", (ROOT / page).read_text(encoding="utf-8"), re.M)) for page in PAGES
    )
    assert {example.marked for example in found} == {False, True}
