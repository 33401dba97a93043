"""What one build has made and spent so far, across the spec and the files that it includes."""

from __future__ import annotations

from cnncalc.core.diagnostics import Diagnostic, Fault, SourceFile
from cnncalc.core.limits import MAX_EVALUATION_STEPS, MAX_ITEMS
from cnncalc.formats.spec.syntax.faults import Faults, Unknown
from cnncalc.formats.spec.syntax.tree import Tree
from cnncalc.graph import Builder, Expectation, Origin

Sources = tuple[str, ...]  # names of nodes and inputs


class BuildState:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.faults = Faults(builder.path)
        self.faulty_files: dict[SourceFile, list[Diagnostic]] = {}  # included, but not expanded
        self.dtype = "float32"
        self.outputs: dict[str, Sources] = {}  # of every item so far, by its full path
        self.expectations: list[Expectation] = []
        # Together these tell whether another input size would expand to the same layers.
        self.channels_read: dict[str, int] = {}
        self.depends_on_size = False
        self.variables_read = 0
        self._visited = self._steps = 0
        self._evaluating: Tree | None = None

    def channels_of(self, sources: Sources) -> int:
        if not (value := self.builder.value(sources[0])):
            raise Unknown
        self.channels_read[sources[0]] = channels = value.shape[0]
        return channels

    def report(self, fault: Fault, origin: Origin, path: str) -> None:
        """A fault that keeps the item at `path` from being built."""
        self.faults.add(fault, origin, self.builder.unique(path))

    def visit(self, count: int, origin: Origin) -> None:
        self._visited += count
        if self._visited > MAX_ITEMS:
            message = f"the spec expands to more than the limit of {MAX_ITEMS:,} items"
            raise self.faults.stop(Fault("limit-exceeded", message, "lower `repeat`, or nest fewer loops"), origin)

    def spend(self, steps: int, tree: Tree | None = None) -> None:
        """Count work on a value, by default the last one, since few items can still hold very long ones."""
        self._steps += steps
        self._evaluating = tree = tree or self._evaluating
        if self._steps > MAX_EVALUATION_STEPS and tree:
            message = f"working out the spec's values takes more than the limit of {MAX_EVALUATION_STEPS:,} steps"
            fault = tree.fault("limit-exceeded", message, "keep long lists and expressions out of loops")
            raise self.faults.stop(fault)
