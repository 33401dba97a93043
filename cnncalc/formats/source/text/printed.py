"""What `print(model)` shows of nested Sequentials, as the Python that would make them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from cnncalc.core.diagnostics import Diagnostic, Fault, Position, SourceFile
from cnncalc.core.wording import called
from cnncalc.formats.source.text.code import Code, Line, numbered
from cnncalc.graph import Graph

_CHILD = r"\s*\(([\w.-]+)\): "


def is_printed(file: SourceFile) -> bool:
    """Where code comes with it, the code says more."""
    text = "\n".join(file.lines)
    has_code = re.search(r"^\W*class \w+\(|\bnn\.\w+\(", text, re.MULTILINE)
    return not has_code and bool(re.search(rf"\w\(\s*\n{_CHILD}", text))


def printed(file: SourceFile) -> Code:
    lines = numbered(file)
    first = next(at for at, line in enumerate(lines) if at and re.match(_CHILD, line.text))
    kept, depth = [], 0
    for line in lines[max(at for at in range(first) if lines[at].text.strip()) :]:
        kept.append(_as_python(file, line, depth))
        if (depth := depth + line.text.count("(") - line.text.count(")")) <= 0:
            break
    code = Code(file, kept)
    code.is_printed = True
    for call in [node for node in ast.walk(code.tree) if isinstance(node, ast.Call)]:
        _complete(call)
    return code


def unprinted_settings(graph: Graph) -> Iterator[Diagnostic]:
    """A note wherever what PyTorch leaves out would change a size."""
    for node in (node for node in graph.nodes if node.layer.type_name == "avgpool"):
        if node.layer.replace(ceil_mode=True).output_shape(node.input_shapes) != node.shape:
            message = f"PyTorch does not print whether {called(node.name)} has `ceil_mode`; it is taken as off"
            help = "if it is on, add `ceil_mode=True` to the line"
            yield node.origin.diagnostic(graph.path, "assumed-value", message, help, node.name, "note")


def _as_python(file: SourceFile, line: Line, depth: int) -> Line:
    """`(name): Layer(…)` becomes `"name", Layer(…),`, which keeps every column."""
    if opening := re.search(r"(\w+)\(\s*$", line.text):
        if opening[1] != "Sequential":
            message = f"this printed {opening[1]} lists its layers, but not how its `forward` joins them"
            position = Position(file, line.number, opening.start() + 1, len(opening[1]))
            raise Fault("unknown-format", message, "give the class's source code instead", position)
        line = line if depth else line.without(opening.start())
    text = re.sub(r"^(\s*)\(([\w.-]+)\):", r'\1"\2",', line.text.replace("\xa0", " "))
    return line._replace(text=text + "," * (text.rstrip().endswith(")") and (depth > 1 or text.strip() != ")")))


def _complete(call: ast.Call) -> None:
    if not isinstance(call.func, ast.Name):
        return
    name = call.func.id
    for keyword in call.keywords:
        if isinstance(keyword.value, ast.Name):  # words are printed without quotes
            keyword.value = ast.copy_location(ast.Constant(keyword.value.id), keyword.value)
    if name == "Sequential" and len(call.args) % 2 == 0:
        call.args = [ast.copy_location(ast.Dict([*call.args[::2]], call.args[1::2]), call)]
    elif name.startswith(("Upsampling", "ZeroPad")):  # they print what they pass to their base class too
        call.keywords = [each for each in call.keywords if each.arg not in ("mode", "value")]
    elif name.startswith("Lazy"):  # they print the size that they don't know yet as 0
        call.args, call.keywords = call.args[1:], [each for each in call.keywords if each.arg != "in_features"]
