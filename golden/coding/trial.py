"""A float network on some images, stopped after one layer, so that changes to the rest can be tried."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from golden.coding.balance import balanced
from golden.coding.distance import Target
from golden.graph import Graph, Tensors
from golden.images import ImageSource
from golden.layers import IMAGE, Layer
from golden.levels import Levels
from golden.parallel import parallel_map


@dataclass(frozen=True, eq=False)
class Trial:
    """`states` holds for each image the tensors that layers after `position` read."""

    graph: Graph
    position: int
    states: list[Tensors]
    targets: list[Target]

    @classmethod
    def start(cls, graph: Graph, images: Sequence[ImageSource]) -> "Trial":
        states = [{IMAGE: graph.prepare(image)[0]} for image in images]
        return cls(graph, IMAGE, states, [Target(graph, graph.run_heads(state[IMAGE])) for state in states])

    def _continued(self, state: Tensors, last: int) -> Tensors:
        graph, state = self.graph, dict(state)
        for index in range(self.position + 1, last + 1):
            layer = graph.layers[index]
            state[index] = layer.forward(*(state[source] for source in layer.inputs))
        needed = {*graph.outputs, last, *(i for layer in graph.layers[last + 1 :] for i in layer.inputs)}
        return {index: tensor for index, tensor in state.items() if index in needed}

    def tensors(self, index: int) -> list[np.ndarray]:
        return [state[index] for state in self.states]

    def of_images(self, which: slice) -> "Trial":
        return replace(self, states=self.states[which], targets=self.targets[which])

    def advanced(self) -> "Trial":
        """One layer further."""
        following = self.position + 1
        return replace(self, position=following, states=[self._continued(s, following) for s in self.states])

    def coded(self, levels: Levels) -> "Trial":
        """With the present tensor in `levels`."""
        at = self.position
        states = [state | {at: levels.quantize(state[at]).astype(np.float32)} for state in self.states]
        return replace(self, states=states)

    def scaled(self, index: int, gains: np.ndarray) -> "Trial":
        """With `gains` on the channels of convolution `index`, of which the present tensor is made."""
        states = [state | {self.position: state[self.position] * gains} for state in self.states]
        return replace(self, graph=balanced(self.graph, index, gains), states=states)

    def with_next(self, layer: Layer) -> "Trial":
        """With `layer` in place of the one after `position`."""
        layers = list(self.graph.layers)
        layers[self.position + 1] = layer
        return replace(self, graph=replace(self.graph, layers=tuple(layers)))

    @property
    def distance(self) -> float:
        """How far the outputs are from those at the start."""

        def one(image: int) -> float:
            outputs = self._continued(self.states[image], len(self.graph.layers) - 1)
            return self.targets[image].distance(outputs)

        return sum(parallel_map(one, range(len(self.states))))
