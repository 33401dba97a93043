"""What a Keras model's graph has as its `native`, since it changes what TensorFlow Lite's converter makes of it."""

from collections.abc import Mapping
from typing import NamedTuple


class KerasDetails(NamedTuple):
    version: int = 0  # 0 for any other model
    open_batch: bool = False
    name: str = ""  # what the model calls itself
    kinds: Mapping[str, str] = {}  # each layer's class, or each operation's name

    def kind_of(self, node: str) -> str | None:
        """Of the layer that it is, or is a step of."""
        return self.kinds.get(node) or self.kinds.get(node.rpartition(".")[0])
