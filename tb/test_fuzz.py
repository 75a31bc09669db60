"""Every reader of users' files, on seeded damage to a sound one: it reads it, or refuses it in one line.

ROUNDS sets how many damaged files each reader gets, and SEED which.
"""

import io
import json
import os
import random
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fpga.compiler import compile_model
from golden import archive
from golden.cfg import read_names
from golden.darknet import load_darknet
from golden.diagnose.formats import Storage, read_tensor
from golden.dump import read_dump, write_dump
from golden.errors import InputError
from golden.evaluation.labels import Classes, read_coco, read_voc, read_yolo
from golden.images import read_image
from golden.levels import read_levels
from golden.macro import technology
from golden.model import Model
from golden.network import load_network
from golden.quantization.arithmetic import load_arithmetic
from golden.quantization.multipliers import read_multipliers
from hdl.preset import FOLDER, load_preset
from tb.bench import SEED
from tb.golden.networks import MIXED, noise, write_mixed
from tb.golden.onnx.modules import export, resnet18
from tb.networks import SMALL

ROUNDS = int(os.environ.get("ROUNDS") or 150)
RELEASED = Path(__file__).parent / "golden/released/v1-mixed.model"
CLASSES = Classes(["cat", "dog"])
_SMALL_ENOUGH = 1 << 20
_ODD_WORDS = [
    *b"0 -1 1 2 3 7 255 256 65536 2147483648 -9223372036854775809 0.5 1e-300 1e39 1e999 nan NaN inf".split(),
    *b'-Infinity null true "" "x" [] {} [[1]] [0,0] , ; = # @ x'.split(),
    *(b"", b"\0", b"\n", b"9" * 5000, b"[" * 3000, "٣".encode(), "½".encode()),
]


def damaged(content, chance):
    """`content` with a few of its words, lines or bytes replaced, dropped, repeated or exchanged."""
    for _ in range(chance.choice([1, 1, 1, 2, 4])):
        pattern = chance.choice([rb"-?[\d.]+", rb"-?[\d.]+", rb'"[^"]*"|\w+', rb"[^\n]*\n", rb"(?s)."])
        if spans := [match.span() for match in re.finditer(pattern, content)]:
            (start, end), other = chance.choice(spans), content[slice(*chance.choice(spans))]
            options = [*chance.choices(_ODD_WORDS, k=3), other, 2 * content[start:end], chance.randbytes(1)]
            content = content[:start] + chance.choice(options) + content[end:] * (chance.random() > 0.03)
    return content


def use(network):
    """What was read must also run."""
    graph = getattr(network, "graph", network)
    sizes = [np.prod(graph.shape(index), dtype=float) for index in range(-1, len(graph.layers))]
    if max(graph.macs, *sizes) < _SMALL_ENOUGH:
        x, placement = network.prepare(noise(0))
        outputs = network.run_heads(x)
        if graph.heads:
            network.detect(outputs, placement, 0.9)
        if isinstance(network, Model):
            compile_model(network, SMALL["wide"]).image  # noqa: B018


def with_index(path):
    """Read a sound model file whose index is the file at `path`."""
    with (
        zipfile.ZipFile(RELEASED) as sound,
        zipfile.ZipFile(model := path.with_suffix(".model"), "w") as file,
    ):
        for name in sound.namelist():
            file.writestr(name, path.read_bytes() if name == archive.INDEX else sound.read(name))
    use(Model.load(model))


def saved(save):
    save(buffer := io.BytesIO())
    return buffer.getvalue()


def tensor(path):
    return read_tensor(path, (2, 2, 3), np.dtype(np.int8), Storage())


_BOX = "<xmin>1</xmin><ymin>2</ymin><xmax>30</xmax><ymax>40</ymax>"
_VOC = f"""<annotation>\n<size><width>64</width><height>48</height></size>
<object><name>dog</name>\n<difficult>0</difficult>\n<bndbox>{_BOX}</bndbox></object>\n</annotation>"""
_COCO = {
    "images": [{"id": 1, "file_name": "a.jpg", "width": 64, "height": 48}],
    "annotations": [{"image_id": 1, "category_id": 2, "bbox": [1, 2, 30, 40], "area": 9, "iscrowd": 0}],
    "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
}
_PICTURE = Image.fromarray(noise(0, 6, 8))
# By file name: the reader, and the sound content unless `folder` holds it.
READERS = {
    "mixed.cfg": (lambda path: use(load_darknet(path)), MIXED),
    "mixed.weights": (lambda path: load_darknet(path.with_suffix(".cfg")), None),
    "net.onnx": (load_network, None),
    "a.names": (read_names, "cat\ndog\n"),
    "yolo.txt": (lambda path: read_yolo(path, CLASSES), "0 0.5 0.5 0.2 0.3\n1 0.1 0.2 0.1 0.1\n"),
    "voc.xml": (lambda path: read_voc(path, CLASSES), _VOC),
    "coco.json": (lambda path: read_coco(path, CLASSES), json.dumps(_COCO, indent=1)),
    "multipliers.txt": (read_multipliers, "# Sin Sw\n128 16\n8.5 256 4\n"),
    "levels.json": (read_levels, '{"0": [0, 0.5, 2],\n"2": {"levels": [0, 1], "references": [0.4]}}'),
    "arith.toml": (lambda path: load_arithmetic(str(path)), 'base = "contest"\nsum_bits = 20\noffset = 1\n'),
    "preset.toml": (load_preset, (FOLDER / "kv260.toml").read_text()),
    "technology.toml": (technology.load_technology, technology.DEFAULT.read_text(encoding="utf-8")),
    "layer00.hex": (tensor, "// bench\n@0 0102_0304\n05x6z708 /* gap */\n@2\n090a0b0c\n"),
    "layer00.npy": (tensor, saved(lambda file: np.save(file, np.ones((2, 2, 3), np.int16)))),
    "dump/manifest.json": (lambda path: read_dump(path.parent), None),
    "model.json": (with_index, zipfile.ZipFile(RELEASED).read(archive.INDEX)),
    "whole.model": (Model.load, RELEASED.read_bytes()),
    **{
        f"picture.{kind}": (read_image, saved(lambda file, kind=kind: _PICTURE.save(file, kind)))
        for kind in ("png", "jpeg", "tiff", "bmp", "ppm")
    },
}


@pytest.fixture
def folder(tmp_path):
    write_mixed(tmp_path)
    write_dump(tmp_path / "dump", Model.load(RELEASED), {0: np.zeros((2, 2, 3), np.int8)})
    return tmp_path


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_refused_in_one_line(name, folder):
    (read, sound), path, chance = READERS[name], folder / name, random.Random(SEED)
    if path.suffix == ".onnx":
        export(resnet18(width=1, classes=2), path, (32, 32))
    sound = sound.encode() if isinstance(sound, str) else sound or path.read_bytes()
    path.write_bytes(sound)
    read(path)
    refusals = 0
    for _ in range(ROUNDS):
        path.write_bytes(damaged(sound, chance))  # The file that fails stays in the test's folder.
        try:
            read(path)
        except InputError as error:
            assert 0 < len(str(error)) < 1500
            refusals += 1
    assert refusals
