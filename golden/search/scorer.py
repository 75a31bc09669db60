"""Scoring one plan after another, computing only the layers that a change reaches."""

import math
import mmap
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from golden.errors import require
from golden.evaluation import METRICS, Sample, record
from golden.evaluation.metrics import Record
from golden.graph import Graph, Tensors
from golden.images import Placement
from golden.layers import IMAGE, Layer, MaxPool
from golden.model import Model
from golden.parallel import parallel_map
from golden.quantization import Job
from golden.quantization.plan import Plan


@dataclass(frozen=True)
class Scoring:
    """How plans are scored: the arguments of the same names of `evaluate`."""

    metric: str
    threshold: float
    nms: float
    jobs: int | None = None


class _Store:
    """Two copies of some tensors for every image, in a file: one that is kept, and one being tried."""

    def __init__(self, graph: Graph, images: int, file: BinaryIO) -> None:
        self._graph, self._images, self._file = graph, images, file
        # A tensor that only a pool reads is needed again only when it is computed again.
        self.indices = [
            index
            for index in range(IMAGE, len(graph.layers))
            if index in graph.heads
            or not all(isinstance(graph.layers[i], MaxPool) for i in graph.consumers(index))
        ]
        sizes = [math.prod(graph.shape(index)) for index in self.indices]
        self._spans = {index: (sum(sizes[:i]), sizes[i]) for i, index in enumerate(self.indices)}
        self._stride = sum(sizes)
        self._kept = dict.fromkeys(self.indices, 0)
        needed, folder = 2 * images * self._stride, tempfile.gettempdir()
        require(
            needed <= shutil.disk_usage(folder).free,
            f"the search needs {needed / 1e9:.1f} GB in {folder}; set TMPDIR, or use --limit",
        )
        # A full disk is an error here, but would kill the process that wrote to a hole through a map.
        file.writelines([bytes(self._stride)] * 2 * images)
        file.flush()

    def _span(self, index: int, image: int, copy: int) -> slice:
        start, size = self._spans[index]
        start += (copy * self._images + image) * self._stride
        return slice(start, start + size)

    def _mapped(self) -> mmap.mmap:
        """Forked workers share the file's position, so they cannot seek. Brief maps keep memory flat."""
        return mmap.mmap(self._file.fileno(), 0)

    def read(self, index: int, image: int, dtype: np.dtype) -> np.ndarray:
        with self._mapped() as stored:
            content = stored[self._span(index, image, self._kept[index])]
        return np.frombuffer(content, dtype).reshape(self._graph.shape(index))

    def write(self, index: int, image: int, tensor: np.ndarray) -> None:
        with self._mapped() as stored:
            stored[self._span(index, image, 1 - self._kept[index])] = tensor.tobytes()

    def keep(self, indices: set[int]) -> None:
        for index in indices.intersection(self.indices):
            self._kept[index] ^= 1


class Scorer:
    """Scores plans on `samples`. What the last kept plan computed waits in `file`, so memory stays flat."""

    def __init__(self, job: Job, samples: Sequence[Sample], scoring: Scoring, file: BinaryIO) -> None:
        self._job, self._samples, self._scoring = job, samples, scoring
        self._store = _Store(job.graph, len(samples), file)
        self._placements: dict[int, Placement] = {}
        self._kept: tuple[Plan, Sequence[Layer]] | None = None
        self._tried: tuple[Plan, Sequence[Layer]] | None = None
        self.computed: set[int] = set()
        """The tensors that the last call of `score` had to compute."""

    def _changed(self, plan: Plan) -> set[int]:
        """The tensors whose own making differs from the kept plan's."""
        inputs = {IMAGE: (), **{i: layer.inputs for i, layer in enumerate(self._job.graph.layers)}}
        if self._kept is None:
            return set(inputs)
        old, _ = self._kept
        weights = {i for i in plan.weights if not np.array_equal(plan.weights[i], old.weights[i])}
        changed = weights | {
            index for index in inputs if any(plan.format(i) != old.format(i) for i in (index, *inputs[index]))
        }
        # A route may be made from the convolution that it repeats.
        return changed | {i for i in inputs if i not in plan.weights and changed.intersection(inputs[i])}

    def _record(self, model: Model, image: int) -> tuple[Record, Placement]:
        sample, scoring = self._samples[image], self._scoring
        tensors: Tensors = {}
        if IMAGE in self.computed:
            tensors[IMAGE], placement = model.prepare(sample.image)
        else:
            placement = self._placements[image]

        def tensor(index: int) -> np.ndarray:
            if index not in tensors:
                tensors[index] = self._store.read(index, image, model.format(index).dtype)
            return tensors[index]

        for index in sorted(self.computed - {IMAGE}):
            layer = model.graph.layers[index]
            tensors[index] = layer.forward(*map(tensor, layer.inputs))
        for index in self.computed.intersection(self._store.indices):
            self._store.write(index, image, tensors[index])
        heads = {index: tensor(index) for index in model.graph.heads}
        return record(
            model, heads, placement, sample, scoring.metric, scoring.threshold, scoring.nms
        ), placement

    def build(self, plan: Plan) -> Model:
        """The model of `plan`, which shares its unchanged layers with the kept one."""
        changed, builder = self._changed(plan), self._job.builder(plan)
        kept = self._kept[1] if self._kept else ()
        layers = [builder.layer(i) if i in changed else kept[i] for i in range(len(self._job.graph.layers))]
        return builder.model(layers, {})

    def score(self, plan: Plan, model: Model) -> float:
        """The mAP of the `model` that was built of `plan`, exactly as `evaluate` gives it."""
        layers = model.graph.layers
        self.computed = self._job.graph.downstream(self._changed(plan))
        results = parallel_map(
            lambda i: self._record(model, i), range(len(self._samples)), self._scoring.jobs
        )
        records, placements = zip(*results, strict=True)
        self._placements, self._tried = dict(enumerate(placements)), (plan, layers)
        return METRICS[self._scoring.metric].score(records).map

    def keep(self) -> None:
        """Make the plan just scored the one that later ones are computed from."""
        self._store.keep(self.computed)
        self._kept = self._tried
