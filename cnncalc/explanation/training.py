"""What each layer keeps for the backward pass, and why."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cnncalc.analysis.memory.training import measure
from cnncalc.core.diagnostics import ModelError
from cnncalc.core.memory_settings import MemorySettings
from cnncalc.core.wording import listed
from cnncalc.explanation.expression import listed_sum
from cnncalc.explanation.steps import Section, Step
from cnncalc.graph import Graph


def training_sections(graph: Graph) -> dict[str, Section]:
    """By layer. There are none for a model that can't be trained, or has nothing to train."""
    try:
        use = measure(graph, MemorySettings()) if graph.complete else None
    except ModelError as error:
        return {
            each.layer: Section("training", [], [f"Unknown: {each.message}."])
            for each in error.diagnostics
            if each.layer
        }
    return {row["name"]: _section(row) for row in use.layers} if use and use.totals["trainable_params"] else {}


def _section(row: Mapping[str, Any]) -> Section:
    kept = [
        each["what"] + f" (counted at {each['counted_at']})" * (each["counted_at"] != row["name"])
        for each in row["keeps"]
    ]
    own = [each["bytes"] for each in row["keeps"] if each["counted_at"] == row["name"]]
    terms = own if sum(own) == row["saved_bytes"] else [row["saved_bytes"]]  # it may keep one tensor twice
    steps = [Step("saved", listed_sum(terms), unit="bytes")] if own else []
    return Section("training", steps, [f"It keeps {listed(list(dict.fromkeys(kept))) or 'nothing'}. {row['why']}"])
