import json
import os
import sys
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from fpga.__main__ import main
from fpga.ulx3s.simulation import SimulatedBoard
from golden.darknet import load_darknet
from golden.quantization import choose_images, observe, quantize
from golden.starter import write_starter
from tb.fpga.boards import TINY
from tb.golden.networks import noise, write_mixed


@pytest.fixture
def board():
    with closing(SimulatedBoard(TINY)) as board:
        yield board


@pytest.fixture(scope="session")
def starter_detector(tmp_path_factory):
    """The starter's files, and its model's."""
    folder = tmp_path_factory.mktemp("starter")
    files = write_starter(folder / "files", calibration=2, test=2)
    graph = load_darknet(files.cfg)
    quantize(graph, observe(graph, choose_images(files.calib))).save(folder / "starter.model")
    return files, folder / "starter.model"


@pytest.fixture
def fpga_cli(capsys):
    """Runs a command. It returns the JSON result, or with status 2 the one line of the refusal."""

    def run(*words, status=0):
        found = main([*map(str, words), "--json"])
        output = capsys.readouterr()
        assert found == status, output.err + output.out
        return output.err.splitlines()[-1] if status == 2 else json.loads(output.out)

    return run


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Puts a shell script on PATH under a program's name."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def add(name, script):
        (folder / name).write_text(f"#!/bin/sh\nPYTHON='{sys.executable}'\n{script}\n")
        (folder / name).chmod(0o755)

    return add


@pytest.fixture(scope="session")
def small_detector(tmp_path_factory):
    """A model file with random weights, and two images that are labelled with half of its own detections."""
    folder = tmp_path_factory.mktemp("small")
    graph, images = load_darknet(write_mixed(folder)), [noise(0), noise(1)]
    (model := quantize(graph, observe(graph, images))).save(folder / "small.model")
    (folder / "images").mkdir()
    for n, image in enumerate(images):
        Image.fromarray(image).save(folder / f"images/{n}.png")
        x, placement = model.prepare(image)
        found = model.detect(model.run(x), placement)
        size = np.tile(placement.size, 2)
        boxes = np.clip(found.boxes, 0, size) / size
        rows = np.c_[(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]]
        lines = [f"{kind} {' '.join(map(str, row))}\n" for kind, row in zip(found.classes, rows, strict=True)]
        (folder / f"images/{n}.txt").write_text("".join(lines[::2]))
    return folder / "small.model", folder / "images"
