"""One layer from options. They are written as a spec, so that types and values are read just as a file's are."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import yaml

from cnncalc.core.diagnostics import Diagnostic, UsageError
from cnncalc.core.overrides import InputSize, Overrides
from cnncalc.core.shape import Layout, to_layout
from cnncalc.formats.spec import read_spec
from cnncalc.graph import NO_ORIGIN, Graph
from cnncalc.linting.rules import rule_named
from cnncalc.solver.layer_types import LayerType

PATH = "layer"  # what diagnostics show where a file's name would be
MOST_REPEATS = 200


class Request(NamedTuple):
    type: LayerType
    inputs: Sequence[InputSize]  # text is read as a spec reads a shape; a tuple is channels first
    arguments: Mapping[str, object]  # under their own names; text is read as a spec reads a value
    layout: Layout | None = None
    overrides: Overrides = Overrides()
    repeat: int = 1  # equal layers, each reading the one before


def option_name(argument: str) -> str:
    return f"--{argument.replace('_', '-')}"


def build_layer(request: Request) -> Graph:
    """Raises UsageError for options that are wrong whatever the input; a layer that does not fit has a diagnostic."""
    _check_complete(request)
    lines = _spec_lines(request)
    graph = read_spec("\n".join(line for _, line in lines).encode(), PATH).build(request.overrides)
    for found in graph.diagnostics:
        if found.layer not in graph.failed_by_name or rule_named(found.rule).cause == "argument":
            option = lines[min(found.line or 1, len(lines)) - 1][0]
            found = in_options(found, request)
            raise UsageError(f"{f'{option}: ' * (option not in found.message)}{found.message}; {found.help}")
    return graph._replace(
        input_values=graph.input_values if request.inputs else (),
        nodes=[node._replace(origin=NO_ORIGIN) for node in graph.nodes],  # its user never saw those lines
        diagnostics=[in_options(_advised(found, graph), request) for found in graph.diagnostics],
    )


def _check_complete(request: Request) -> None:
    kind = request.type
    fewest, most = kind.input_count
    if not fewest <= len(request.inputs) <= (len(request.inputs) if most is None else most):
        needed = ("no --input", "one --input, such as 32x32x3", f"--input twice{' or more' * (most is None)}")[fewest]
        raise UsageError(f"{kind.name} takes {needed}")
    known = {*request.arguments, *kind.defaults}
    missing = [
        option_name(name) + f" (-{declared.symbol})" * bool(declared.symbol)
        for name, declared in kind.layer.arguments.items()
        if declared.required and name not in known
    ]
    if missing:
        solvable = kind.is_solvable and "kernel" not in known
        hint = "; or give --input and --output to find the kernel" * solvable
        raise UsageError(f"{kind.name} needs {' and '.join(missing)}{hint}")


def _spec_lines(request: Request) -> list[tuple[str, str]]:
    """Each line of the spec, and the option that it comes from."""
    arguments = dict(request.arguments)
    several = len(request.inputs) > 1
    shapes: dict[str, tuple[str, object]] = {
        f"input{index if several else ''}": ("--input", shape) for index, shape in enumerate(request.inputs, 1)
    }
    sources = list(shapes)
    if "like" in arguments:
        shapes["like"], arguments["like"] = ("--like", arguments["like"]), "like"
    has_tuple = any(isinstance(shape, tuple | list) for _, shape in shapes.values())
    layout = request.layout or ("channels_first" if has_tuple else None)
    declared = request.type.layer.arguments
    lines = [("", f"name: {request.type.name}"), ("--layout", f"layout: {_value(layout, '--layout')}"), ("", "input:")]
    for name, (option, shape) in (shapes or {"input": ("", 1)}).items():
        lines.append((option, f"  {name}: {_shape(shape, layout, option)}"))
    head, body = ("", f"- {json.dumps(request.type.word)}:"), []
    for name, value in arguments.items():
        option, kind = option_name(name), declared[name].kind if name in declared else ""
        if kind in ("axes", "order") and isinstance(value, str) and not value.startswith("["):
            value = f"[{value.strip('()')}]"
        text = _shape(value, layout, option) if kind == "shape" else _value(value, option)
        body.append((option, f"    {name}: {text}"))
    reads = [("", f"    from: [{', '.join(sources)}]")] * bool(sources)
    return [*lines, ("", "layers:"), head, *reads, *body, *[head, *body] * (request.repeat - 1)]


def _shape(shape: object, layout: Layout | None, option: str) -> str:
    if isinstance(shape, tuple | list):
        shape = to_layout(tuple(shape), layout)
    elif isinstance(shape, str) and (pairs := re.findall(r"([A-Za-z]+)\s*[:=]\s*([^\s,}]+)", shape)):
        return json.dumps(dict(pairs))
    return _value(shape, option)


def _value(value: object, option: str) -> str:
    """On one line, and as one value whatever it holds."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        try:
            value = yaml.load(value, yaml.BaseLoader)  # every scalar stays text
        except (yaml.YAMLError, RecursionError):
            raise UsageError(f"{option}: `{value}` is not a list; write it like [1, 2] or [[0, 1], [0, 1]]") from None
    return json.dumps(value, default=lambda each: str(each) if isinstance(each, Fraction) else repr(each))


def _advised(found: Diagnostic, graph: Graph) -> Diagnostic:
    """With no layer before this one, the fix for a wrong number of axes lies in the input."""
    shape = next(iter(graph.inputs.values()), ())
    if found.rule == "dense-on-volume":
        return found._replace(help="use `fc` to connect every value, or add `axis: channels` to act at each position")
    if found.rule == "wrong-rank" and "flat vector of" in found.message and len(shape) == 1:
        return found._replace(help=f"give the channels too, as in `input: {shape[0]}x{shape[0]}x3`")
    return found


def in_options(found: Diagnostic, request: Request) -> Diagnostic:
    """Reworded from a file's keys and lines to options."""
    names = "|".join([*request.type.argument_names, "input", "layout"])

    def option(match: re.Match[str]) -> str:
        name, value = option_name(match[1]), match[2]
        if value is None:
            return name
        if value in ("true", "false"):
            return f"`{name if value == 'true' else name.replace('--', '--no-')}`"
        return f"`{name} {re.sub('[{} ]', '', value.replace(': ', '='))}`"

    def reworded(text: str) -> str:
        text = re.sub(r"`\w+: \{(\w+: \w+)\}`", r"`\1`", text) if "input" not in text else text
        text = re.sub(r"`(?=\{\w+: \d)|`input\d+: ", "`input: ", text)
        return re.sub(rf"`({names})(?:: ([^`]+))?`", option, text).replace("the file's", "the")

    help = found.help
    if found.rule == "unknown-variable":
        found, help = found._replace(message="the value is not a number"), "write it in digits"
    return Diagnostic(found.rule, reworded(found.message), reworded(help), PATH, layer=found.layer)
