"""The input sizes that work, as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from click import style

from cnncalc.analysis.coverage import Unread
from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.shape import Shape, format_shape, format_sizes
from cnncalc.core.wording import formulas, listed, positions
from cnncalc.report.grid import wrapped
from cnncalc.report.records import SCHEMA_VERSION, diagnostic_record
from cnncalc.search.patterns import Rule, abridged, find_rule, runs_of
from cnncalc.search.sizes import Constraint, Scan
from cnncalc.search.trials import Trial

_MOST_CONSTRAINTS = 12
_LABEL = 9
_NARROWEST = 30

Entry = tuple[str, list[str]]  # a label, and its paragraphs


def sizes_text(sizes: Scan, width: int | None) -> str:
    """With ANSI styles."""
    subject = f" of {listed(sizes.inputs)}" if len(sizes.graph.inputs) > 1 else ""
    title = f"{sizes.graph.name}: {' = '.join(sizes.axes)}{subject} from {sizes.tried[0]} to {sizes.tried[-1]}"
    constraints = [_constraint(each, sizes) for each in sizes.constraints[:_MOST_CONSTRAINTS]]
    blocks = [
        [style(line, bold=True) for line in wrapped(title, width)],
        list(_labelled(list(_findings(sizes)), width)),
        list(_labelled(constraints, width)),
        [line for note in _notes(sizes) for line in wrapped(note, width)],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _labelled(entries: Sequence[Entry], width: int | None) -> Iterator[str]:
    for label, paragraphs in entries:
        for line in (line for text in paragraphs for line in wrapped(text, width and max(width - _LABEL, _NARROWEST))):
            yield (style(label, bold=True) if label else "") + " " * (_LABEL - len(label)) + line
            label = ""


def _findings(sizes: Scan) -> Iterator[Entry]:
    end = sizes.tried[-1]
    if sizes.minimum is None:
        yield "minimum", ["none found"]
    elif not sizes.minimum_is_true:
        yield "minimum", [f"{sizes.minimum} is the smallest in this range; not all below it were tried"]
    else:
        reason = sizes.below_minimum
        yield "minimum", [str(sizes.minimum), *([f"at {sizes.minimum - 1}, {reason.message}"] if reason else [])]
    yield "builds", [_described(sizes.valid, end, examples=True)]
    same = sizes.valid and sizes.exact == sizes.valid
    yield "exact", ["all of those" if same else _described(sizes.exact, end, examples=True)]
    if sizes.same_weights is not None:
        fitting = f"fit {abridged(sizes.same_weights)}" if sizes.same_weights else "fit no size in this range"
        yield "weights", [f"the current ones {fitting}; other sizes change their number"]
    if sizes.current:
        yield "current", list(_current(sizes, sizes.current))


def _described(sizes: Sequence[int], end: int, examples: bool = False) -> str:
    if not sizes:
        return "none in this range"
    runs, rule = runs_of(sizes), find_rule(sizes, end)
    if len(runs) == 1 and rule:
        return f"every size from {sizes[0]} to {end}"
    if rule and examples:
        return f"{rule}: {abridged(sizes, 5)}"
    if rule and len(rule.starts) > 1:  # `(36..51) + 20n` is hard to read without examples
        two_rounds = [size for size in sizes if size < rule.starts[0] + 2 * rule.step]
        return f"{abridged(two_rounds, 12)} and so on, in steps of {rule.step}"
    if rule:
        return str(rule)
    return abridged(sizes, 12 if examples else 6) + f" ({len(sizes):,} sizes)" * (len(runs) > (12 if examples else 6))


def _current(sizes: Scan, current: Shape) -> Iterator[str]:
    trial = sizes.current_trial
    verdict = "does not build: " if trial.error else "builds, but " if trial.drop else "is exact"
    yield f"{_size(current)} {verdict}{_reason(trial)}"
    if trial.error and sizes.nearest_valid:
        yield f"nearest that build: {listed([_size(each) for each in sizes.nearest_valid])}"
    is_repeated = trial.error and sizes.nearest_valid == sizes.nearest_exact
    is_obvious = is_repeated or (trial.exact and len(runs_of(sizes.exact)) == 1)
    if sizes.nearest_exact and not is_obvious:
        yield f"nearest exact: {listed([_size(each) for each in sizes.nearest_exact])}"


def _size(size: Shape) -> str:
    return format_sizes(size if len(set(size)) > 1 else size[:1])


def _reason(trial: Trial) -> str:
    return trial.error.message if trial.error else _drop(trial.drop) if trial.drop else ""


def _drop(drop: Unread) -> str:
    lost = positions({drop.axis: drop.dropped}, len(drop.node.shape))
    return f"{drop.node.name} drops {lost}: {formulas([drop.window])}"


def _constraint(constraint: Constraint, sizes: Scan) -> Entry:
    layer, where, example, (error, drop) = constraint
    heading = f"{layer or 'the model'}: {_described(where, sizes.tried[-1])}"
    reason = error.message if error else formulas([drop.window]) if drop else ""
    return "fails" if error else "drops", [heading, f"at {example}, {reason}"]


def _notes(sizes: Scan) -> Iterator[str]:
    graph, inputs = sizes.graph, sizes.graph.inputs
    if (hidden := len(sizes.constraints) - _MOST_CONSTRAINTS) > 0:
        yield f"--json lists {hidden:,} more constraints."
    if sizes.valid and sizes.exact != sizes.valid:
        yield "A size is exact if no window stops short of the last positions of its input."
    failing = {each.layer for each in sizes.constraints if each.trial.error}
    for node in (*graph.nodes, *graph.failed):
        if node.name in failing and (features := node.layer.given().get("in_features")):
            fixed = f"{node.name} takes exactly {features:,} values, which ties the model to these sizes"
            yield f"{fixed}. Global or adaptive pooling before it would free it."
            break
    if len(inputs[sizes.inputs[0]]) == 1:
        yield "The input is a flat vector, with no spatial axes, so its length is what varies."
    if sizes.current and len(set(sizes.current)) > 1 and len(sizes.axes) == len(inputs[sizes.inputs[0]]) - 1:
        kept = "height,width" if len(sizes.axes) == 3 else sizes.axes[-1]
        yield f"The axes are unequal now; `--axis {kept}` would leave the {sizes.axes[0]} as it is."
    if held := [
        f"{name} stays {format_shape(inputs[name], graph.layout)}" for name in inputs if name not in sizes.inputs
    ]:
        yield f"Input {listed(held)}; --vary chooses the inputs that change."
    if sizes.held_drop:
        yield f"Whatever this size is, {_drop(sizes.held_drop)}. `exact` leaves that aside."
    for warning in sizes.warnings[:1]:
        others = f" {len(sizes.warnings) - 1:,} more layers have fixed sizes." * (len(sizes.warnings) > 1)
        yield f"At other sizes the model builds, but {warning.message}.{others}"


def sizes_record(sizes: Scan, diagnostics: Sequence[Diagnostic]) -> dict[str, Any]:
    current = sizes.current_trial
    return {
        **unsized_record(sizes.graph.path, diagnostics),
        "name": sizes.graph.name,
        "inputs": sizes.inputs,
        "axes": sizes.axes,
        "range": [sizes.tried[0], sizes.tried[-1]],
        "minimum": sizes.minimum,
        "minimum_is_true": sizes.minimum_is_true,
        "below_minimum": sizes.below_minimum and diagnostic_record(sizes.below_minimum),
        "valid": sizes.valid,
        "exact": sizes.exact,
        "valid_rule": _rule_record(sizes.valid_rule),
        "exact_rule": _rule_record(sizes.exact_rule),
        "same_weights": sizes.same_weights,
        "current": sizes.current and {"size": sizes.current, "valid": not current.error, "exact": current.exact},
        "nearest": {"valid": sizes.nearest_valid, "exact": sizes.nearest_exact},
        "constraints": [
            {
                "layer": each.layer,
                "effect": "fails" if each.trial.error else "drops",
                "sizes": each.sizes,
                "example": each.example,
                "message": _reason(each.trial),
            }
            for each in sizes.constraints
        ],
    }


def unsized_record(path: str, diagnostics: Sequence[Diagnostic]) -> dict[str, Any]:
    """For a model that no size can mend."""
    found = [diagnostic_record(each) for each in diagnostics]
    return {
        "schema_version": SCHEMA_VERSION,
        "path": path,
        "minimum": None,
        "valid": [],
        "exact": [],
        "diagnostics": found,
    }


def _rule_record(rule: Rule | None) -> dict[str, Any] | None:
    return rule and {"text": str(rule), **rule._asdict()}
