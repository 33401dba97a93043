"""YAML as a tree that keeps positions and leaves scalars as text.

It is built from the parser's events because PyYAML's own loaders lose positions, let a duplicate key overwrite the
first, guess types (`010` is 8, `1e6` is text), expand alias bombs and crash on deep nesting.
"""

from __future__ import annotations

import re
from typing import Any

import yaml

from cnncalc.core.diagnostics import Fault, Position, SourceFile
from cnncalc.core.limits import MAX_NESTING, MAX_YAML_VALUES

NULLS = frozenset(("", "~", "null", "Null", "NULL", "None"))


class Tree:
    __slots__ = ("column", "file", "length", "line")

    def __init__(self, file: SourceFile, line: int, column: int, length: int = 1) -> None:
        self.file, self.line, self.column, self.length = file, line, column, length

    @property
    def position(self) -> Position:
        return Position(self.file, self.line, self.column, max(self.length, 1))

    def fault(self, rule: str, message: str, help: Any) -> Fault:
        return Fault(rule, message, help, self.position)


class Scalar(Tree):
    __slots__ = ("plain", "text")
    text: str
    plain: bool  # written without quotes


class Sequence(Tree):
    __slots__ = ("items",)
    items: list[Tree]


class Mapping(Tree):
    __slots__ = ("entries", "merged")
    entries: list[Entry]  # as written, duplicates included
    merged: list[Mapping]  # from `<<`, the strongest first


Entry = tuple[Scalar, Tree]


def is_null(tree: Tree | None) -> bool:
    return tree is None or (isinstance(tree, Scalar) and tree.plain and tree.text in NULLS)


def written(tree: Tree, depth: int = 4) -> str:
    """The value on one line, shortened, to quote in a message."""
    if isinstance(tree, Scalar):
        return tree.text if len(tree.text) <= 80 else f"{tree.text[:79]}…"
    if isinstance(tree, Sequence):
        return "[" + (", ".join(written(item, depth - 1) for item in tree.items[:12]) if depth else "…") + "]"
    assert isinstance(tree, Mapping)
    pairs = (f"{written(key)}: {written(value, depth - 1)}" for key, value in tree.entries[:12])
    return "{" + (", ".join(pairs) if depth else "…") + "}"


def parse_tree(file: SourceFile, data: bytes) -> tuple[Tree | None, list[Fault]]:
    """The document in `data`, placed in `file`, with the faults that did not stop it. Raises YAMLError or Fault."""
    composer = _Composer(file)
    if b"\\u" in data:  # JSON writes a character past U+FFFF as two escapes, and YAML as one
        data = re.sub(rb"(?<!\\)\\u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}", _as_one_escape, data)
    parser = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
    return composer.compose(parser(data)), composer.faults


def _as_one_escape(pair: re.Match[bytes]) -> bytes:
    import json

    return b"\\U%08x" % ord(json.loads(b'"%s"' % pair[0]))


def too_deep(position: Position) -> Fault:
    message = f"the file is nested deeper than the limit of {MAX_NESTING} levels"
    return Fault("limit-exceeded", message, "move the inner parts into blocks", position)


class _Composer:
    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self.faults: list[Fault] = []
        self.anchors: dict[str, tuple[Tree, int, int]] = {}  # with its size and depth, aliases written out
        self.open: list[tuple[Any, list[Tree], int, int]] = []  # start event, siblings, size and depth so far

    def compose(self, parser: Any) -> Tree | None:
        children: list[Tree] = []
        size = deepest = 0
        for event in iter(parser.get_event, None):
            kind = type(event)
            if kind is yaml.ScalarEvent:
                start, end = event.start_mark, event.end_mark
                length = end.column - start.column if end.line == start.line else 1
                scalar = Scalar(self.file, start.line + 1, start.column + 1, length)
                scalar.text, scalar.plain = event.value, not event.style
                weight = 1 + len(scalar.text) // 32  # so that a long text can't be aliased without end
                if event.tag or event.anchor:
                    self._note_properties(event, scalar, weight, 0)
                children.append(scalar)
                size += weight
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                self.open.append((event, children, size, deepest))
                children, size, deepest = [], size + 1, len(self.open)
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                opening, siblings, size_before, deepest_before = self.open.pop()
                tree = self._collection(opening, event, children)
                if opening.tag or opening.anchor:
                    self._note_properties(opening, tree, size - size_before, deepest - len(self.open))
                children, deepest = siblings, max(deepest, deepest_before)
                children.append(tree)
            elif kind is yaml.AliasEvent:
                tree, its_size, its_depth = self._aliased(event)
                children.append(tree)
                size, deepest = size + its_size, max(deepest, len(self.open) + its_depth)
            if size > MAX_YAML_VALUES or deepest > MAX_NESTING:
                raise self._over_limit(event, size)
        documents = [tree for tree in children if not is_null(tree)]
        if documents[1:]:
            help = "keep one network in each file, and remove the `---` between them"
            self.faults.append(documents[1].fault("invalid-yaml", "the file holds a second YAML document", help))
        return documents[0] if documents else None

    def _at(self, event: Any) -> Position:
        return Position(self.file, event.start_mark.line + 1, event.start_mark.column + 1)

    def _over_limit(self, event: Any, size: int) -> Fault:
        if size > MAX_YAML_VALUES:
            message = f"with its aliases written out, the file is over the limit of {MAX_YAML_VALUES:,} values"
            return Fault("limit-exceeded", message, "use `repeat` or blocks for what recurs", self._at(event))
        return too_deep(self._at(event))

    def _aliased(self, event: Any) -> tuple[Tree, int, int]:
        if event.anchor not in self.anchors:
            message = f"`*{event.anchor[:60]}` refers to no finished anchor"
            help = f"mark an earlier value, which does not contain this one, with `&{event.anchor[:60]}`"
            raise Fault("invalid-yaml", message, help, self._at(event))
        return self.anchors[event.anchor]

    def _note_properties(self, event: Any, tree: Tree, size: int, depth: int) -> None:
        if event.anchor:
            self.anchors[event.anchor] = tree, size, depth
        if event.tag and not self._in_meta():
            operand = f"{event.tag[1:]} {written(tree)}".strip()
            help = f"for a negation write `not {operand}`; otherwise remove it" if event.tag[0] == "!" else "remove it"
            tag = event.tag.replace("tag:yaml.org,2002:", "!!")[:60]
            self.faults.append(tree.fault("invalid-yaml", f"YAML reads `{tag}` as a tag, which specs don't use", help))

    def _in_meta(self) -> bool:
        top_level = self.open[1][1] if len(self.open) > 1 else []
        return bool(top_level) and isinstance(top_level[-1], Scalar) and top_level[-1].text == "meta"

    def _collection(self, opening: Any, closing: Any, children: list[Tree]) -> Tree:
        start, end = opening.start_mark, closing.end_mark
        place = self.file, start.line + 1, start.column + 1, end.column - start.column if end.line == start.line else 1
        if type(opening) is yaml.SequenceStartEvent:
            sequence = Sequence(*place)
            sequence.items = _rejoined(children, 1) if opening.flow_style else children
            return sequence
        mapping = Mapping(*place)
        mapping.entries, mapping.merged = [], []
        children = _rejoined(children, 2) if opening.flow_style else children
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, Scalar):
                if not self._in_meta():
                    help = "write `key: value`; a template's `{{ }}` has to be filled in first"
                    self.faults.append(key.fault("invalid-yaml", f"`{written(key)}` stands where a key belongs", help))
            elif key.text == "<<" and key.plain:
                self._merge(mapping, value)
            else:
                mapping.entries.append((key, value))
        return mapping

    def _merge(self, mapping: Mapping, value: Tree) -> None:
        for source in value.items if isinstance(value, Sequence) else [value]:
            if isinstance(source, Mapping):
                mapping.merged += [source, *source.merged]
            else:
                self.faults.append(source.fault("invalid-yaml", "`<<` merges only mappings", "write `<<: *anchor`"))


def _rejoined(children: list[Tree], step: int) -> list[Tree]:
    """Undo YAML's split on the commas inside parentheses: in a mapping (`step` 2), each piece became an empty key."""
    joined: list[Tree] = []
    pieces: list[Scalar] = []
    unclosed = 0
    for index in range(0, len(children), step):
        first, last = children[index], children[index + step - 1]
        if unclosed > 0 and isinstance(first, Scalar) and (step == 1 or (isinstance(last, Scalar) and not last.text)):
            pieces.append(first)
            unclosed += first.text.count("(") - first.text.count(")")
            if unclosed <= 0 or index + step == len(children):
                joined[-1] = _join(pieces)
            continue
        joined += children[index : index + step]
        unclosed = 0
        if isinstance(last, Scalar) and last.plain and "(" in last.text:
            pieces, unclosed = [last], last.text.count("(") - last.text.count(")")
    return joined


def _join(pieces: list[Scalar]) -> Scalar:
    first, last = pieces[0], pieces[-1]
    length = last.column + last.length - first.column if last.line == first.line else first.length
    whole = Scalar(first.file, first.line, first.column, length)
    whole.text, whole.plain = ", ".join(piece.text if piece.plain else repr(piece.text) for piece in pieces), True
    return whole
