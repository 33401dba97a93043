"""Levels to fold by, for a model whose names have no dots: from their prefixes, or else from the graph's structure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from math import prod

from cnncalc.graph import Graph, Node

Groups = tuple[str, ...]  # what a layer is inside, the outermost first

_WORD = re.compile(r"[^_/-]+(?:(?<!\d)[_/-]\d+(?![^_/-]))?")  # `block_1` is one word, as `block1` is
_LARGEST_BLOCK = 150


def outline(graph: Graph) -> list[Groups]:
    """For each node, equally many groups."""
    tops = [node.name.partition(".")[0] for node in graph.nodes]
    levels = _by_prefix(tops) or _by_structure(graph, tops)
    return list(zip(*levels, strict=True)) or [()] * len(tops)


def _runs(names: Sequence[str]) -> int:
    return sum(1 for _ in groupby(names))


def _by_prefix(tops: Sequence[str]) -> list[list[str]]:
    """A prefix is a level if what shares it stands together, as `conv2_block1_…` does and `conv2d_…` does not."""
    ends = [[word.end() for word in _WORD.finditer(top)][:3] or [len(top)] for top in tops]
    levels: list[list[str]] = []
    for words in range(3):
        prefixes = [top[: each[min(words, len(each) - 1)]] for top, each in zip(tops, ends, strict=True)]
        runs = _runs(prefixes)
        if runs > 1.1 * len(set(prefixes)) or runs > _runs(tops) / 2:
            break
        if runs > max(2, _runs(levels[-1]) if levels else 0):
            levels.append(prefixes)
    return levels


def _by_structure(graph: Graph, tops: Sequence[str]) -> list[list[str]]:
    """Blocks end where one tensor is all that goes on or, as between NASNet's cells, two."""
    for most in (1, 2):
        blocks = [range(*ends) for ends in pairwise([0, *_waists(graph, tops, most), len(tops)])]
        if max(map(len, blocks)) <= _LARGEST_BLOCK:
            break
    else:
        return []
    names: list[str] = []
    for block in blocks:
        nodes, own = graph.nodes[block.start : block.stop], tops[block.start : block.stop]
        if _shrinks_and_grows(nodes):
            names += own
        else:
            is_one_layer = all(node.layer.keeps_shape for node in nodes[1:])
            names += [own[0] if is_one_layer else f"{own[0]}…{own[-1]}"] * len(own)
    return [names] if _runs(names) <= 0.75 * _runs(tops) else []


def _waists(graph: Graph, tops: Sequence[str], most: int) -> Iterator[int]:
    """The steps before which at most so many tensors are alive, and at which something new starts."""
    last_use = graph.last_use
    alive = {name for name in graph.inputs if name in last_use}
    for step, node in enumerate(graph.nodes):
        follows = node.layer.keeps_shape and len(graph.users(node.sources[0])) == 1
        if step and len(alive) <= most and not follows and tops[step] != tops[step - 1]:
            yield step
        alive |= {value.name for value in node.outputs if last_use.get(value.name, 0) in range(1, len(tops))}
        alive -= {source for source in node.sources if last_use[source] == step}


def _shrinks_and_grows(nodes: Sequence[Node]) -> bool:
    """Such as a U-Net, which is all inside its outermost skip. A gate of one position does not count."""
    areas = [area for node in nodes if (area := prod(node.shape[1:])) > 1]
    return bool(areas) and 3 * min(areas) < areas[-1]
