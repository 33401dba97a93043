"""Groups steps into nested modules by their dotted names. Blocks that differ only in sizes become one class."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, groupby
from textwrap import wrap
from typing import NamedTuple

from cnncalc.formats.python_code import INDENT, LINE_LENGTH, Code, Names, class_name
from cnncalc.formats.pytorch.write.definitions import IMPORTED
from cnncalc.formats.pytorch.write.draft import APPLY, SEQUENTIAL, Constructor, Statement, sequential
from cnncalc.formats.pytorch.write.parameters import extract_parameters

# What every nn.Module has already.
_MODULE_ATTRIBUTES = (
    *("add_module", "apply", "bfloat16", "buffers", "call_super_init", "children", "cpu", "cuda", "double"),
    *("dump_patches", "extra_repr", "forward", "get_buffer", "get_extra_state", "get_parameter", "get_submodule"),
    *("half", "ipu", "load_state_dict", "modules", "mtia", "named_buffers", "named_children", "named_modules"),
    *("named_parameters", "parameters", "register_backward_hook", "register_buffer", "register_forward_hook"),
    *("register_forward_pre_hook", "register_full_backward_hook", "register_full_backward_pre_hook"),
    *("register_load_state_dict_post_hook", "register_load_state_dict_pre_hook", "register_module"),
    *("register_parameter", "register_state_dict_post_hook", "register_state_dict_pre_hook", "set_extra_state"),
    *("set_submodule", "share_memory", "state_dict", "T_destination", "to", "to_empty", "train", "training", "xpu"),
    "zero_grad",
)
_MAX_DEPTH = 6
_UNNAMED = "class "
_BODY = INDENT * 2


class Component(NamedTuple):
    """One layer, or a block of them."""

    path: tuple[str, ...]  # its name within the enclosing block
    step: Statement
    operands: tuple[str, ...]
    result: str
    places: Mapping[str, str]  # for each layer that has a module, the way there from the part's own module
    signature: tuple[object, ...]  # equal for two parts if one's module can stand in for the other's
    has_arrays: bool


class Body(NamedTuple):
    """The inside of a class."""

    modules: dict[str, Constructor]
    forward: tuple[str, ...]
    places: dict[str, str]


class Instance(NamedTuple):
    call: Constructor
    body: Body
    word: str  # what its class could be named


class Blocks:
    """Makes the classes of one file."""

    def __init__(self, leaves: Sequence[Component], outputs: Sequence[str], network: str) -> None:
        self._order = {leaf.result: place for place, leaf in enumerate(leaves)}
        self._last_use = {name: place for place, leaf in enumerate(leaves) for name in leaf.operands}
        self._last_use.update(dict.fromkeys(outputs, len(leaves)))
        self._taken = {*IMPORTED, network}
        self._classes: dict[object, list[Instance]] = {}

    def nest(self, leaves: Sequence[Component], scope: tuple[str, ...] = ()) -> list[Component]:
        """The parts of the block `scope`. Layers under one name become a block if one value leaves it."""
        parts = []
        for head, group in groupby(leaves, key=lambda leaf: leaf.path[0]):
            run = list(group)
            if len(run) == 1 or len(scope) >= _MAX_DEPTH:
                parts += run
                continue
            inner = self.nest([leaf._replace(path=leaf.path[1:] or leaf.path) for leaf in run], (*scope, head))
            end = self._order[run[-1].result]
            leaving = [part.result for part in inner if self._last_use.get(part.result, 0) > end]
            # A first step that gathers many values stays outside, so that the block takes one, as in DenseNet.
            gathering = int(inner[0].step.expression.startswith("torch.cat"))
            if len(inner) > 1 + gathering and leaving == [run[-1].result]:
                parts += [part._replace(path=(head, *part.path)) for part in inner[:gathering]]
                parts.append(self._block(inner[gathering:], (*scope, head)))
            else:
                parts += [part._replace(path=(head, *part.path) * (part.path != (head,)) or (head,)) for part in inner]
        return parts

    def _block(self, parts: list[Component], scope: tuple[str, ...]) -> Component:
        made = {part.result for part in parts}
        operands = tuple(dict.fromkeys(name for part in parts for name in part.operands if name not in made))
        arriving = [operands, *((part.result,) for part in parts)]
        chain = [part.step.module for part, last in zip(parts, arriving, strict=False) if _follows(part, last)]
        if len(chain) == len(parts):
            module = sequential([link for link in chain if link])
            places = {name: f"[{at}]{way}" for at, part in enumerate(parts) for name, way in part.places.items()}
            wiring: object = None
            if not any(inner.function.startswith(_UNNAMED) for inner in module.walk()):
                module = self._instance(Body({"": module}, (), places), scope)
        else:
            names = ["x", "skip"][: len(operands)] if len(operands) < 3 else [f"x{n}" for n in range(len(operands))]
            body = write_body(parts, dict(zip(operands, names, strict=True)), [parts[-1].result])
            module, places, wiring = self._instance(body, scope), body.places, body.forward
        expression = f"{{module}}({', '.join(f'{{{place}}}' for place in range(len(operands)))})"
        signature = (wiring, *(part.signature for part in parts))
        has_arrays = any(part.has_arrays for part in parts)
        return Component(
            scope[-1:], Statement(module, expression), operands, parts[-1].result, places, signature, has_arrays
        )

    def _instance(self, body: Body, scope: tuple[str, ...]) -> Constructor:
        key = (body.forward, *((name, *_outline(module)) for name, module in body.modules.items()))
        instances = self._classes.setdefault(key, [])
        # The class is named once all its instances are known.
        call = Constructor(instances[0].call.function if instances else f"{_UNNAMED}{len(self._classes)}")
        instances.append(Instance(call, body, _class_word(scope)))
        return call

    def classes(self) -> Iterator[str]:
        """The source of each class, inner ones first. This gives the instances their names and arguments."""
        for instances in self._classes.values():
            body = instances[0].body
            if not body.forward and len(instances) < 3:  # a chain that is too rare to be worth a class
                for instance in instances:
                    vars(instance.call).update(vars(instance.body.modules[""]))
                continue
            word = Counter(instance.word for instance in instances).most_common(1)[0][0]
            numbered = (f"{word}{number if number > 1 else ''}" for number in count(1))
            name = next(name for name in numbered if name not in self._taken)
            self._taken.add(name)
            parameters = extract_parameters(name, [(each.call, each.body.modules) for each in instances])
            if body.forward:
                yield write_class(name, body, parameters)
            else:
                chain = body.modules[""]
                chain.function = "super().__init__"
                yield "\n".join([f"class {name}({SEQUENTIAL}):", *_header("__init__", parameters), *chain.lines(_BODY)])


def _class_word(scope: tuple[str, ...]) -> str:
    """`stage2.conv_bn1` → ConvBn, and `stage2.0` → StageBlock."""
    words = [re.sub(r"[\d_]*\d[a-z]?$", "", name) for name in scope]
    nearest = next(filter(None, reversed(words)), "")
    return class_name(words[-1] or f"{nearest.removesuffix('blocks').removesuffix('block')} block")


def _follows(part: Component, arriving: tuple[str, ...]) -> bool:
    return part.step.expression == APPLY and part.operands == arriving


def _outline(module: Constructor) -> Iterator[object]:
    return ((inner.function, *inner.arguments) for inner in module.walk())


def write_body(parts: Sequence[Component], parameters: Mapping[str, str], outputs: Sequence[str]) -> Body:
    """`parameters` names the values that `forward` is given."""
    last_use = {name: place for place, part in enumerate(parts) for name in part.operands}
    last_use.update(dict.fromkeys(outputs, len(parts) + 1))
    attributes, locals_ = Names(_MODULE_ATTRIBUTES), Names([*IMPORTED, *parameters.values(), "x", "out"])
    variables = dict(parameters)
    holders = {variable: name for name, variable in parameters.items()}
    modules: dict[str, Constructor] = {}
    places: dict[str, str] = {}
    known: dict[object, str] = {}
    lines = _header("forward", list(parameters.values()))
    for place, part in enumerate(parts):
        label, attribute = "_".join(part.path), ""
        if part.step.module:
            if part.signature not in known or not part.has_arrays:
                known[part.signature] = attributes.take(f"block{label}" if label.isdigit() else label)
                modules[known[part.signature]] = part.step.module
            attribute = known[part.signature]
            places |= {name: f".{attribute}{way}" for name, way in part.places.items()}
        value = part.step.expression.format(*(variables[name] for name in part.operands), module=f"self.{attribute}")
        if place == len(parts) - 1 and list(outputs) == [part.result]:
            return Body(modules, (*lines, *_wrapped(f"return {value}")), places)
        if not part.operands and part.step.expression == "{module}":
            variables[part.result] = value
            continue
        # A value that only the next step reads goes into a working variable, the one it came from if possible.
        free = [name for name in ("x", "out") if last_use.get(holders.get(name, ""), -1) <= place]
        free.sort(key=lambda name: holders.get(name) not in part.operands[:1])
        variable = free[0] if free and last_use.get(part.result) == place + 1 else locals_.take(label)
        variables[part.result], holders[variable] = variable, part.result
        lines += _wrapped(f"{variable} = {value}")
    returned = ", ".join(variables[name] for name in outputs)
    return Body(modules, (*lines, f"{_BODY}return {returned}"), places)


def _header(method: str, parameters: Sequence[str]) -> list[str]:
    names = {str(place): Code(name) for place, name in enumerate(["self", *parameters])}
    return list(Constructor(f"def {method}", len(names), **names).lines(INDENT, end=":"))


def _wrapped(statement: str) -> list[str]:
    """A long statement is broken after commas, which are all inside brackets."""
    words = statement.replace(" ", "\0").replace(",\0", ", ")
    lines = wrap(words, LINE_LENGTH, initial_indent=_BODY, subsequent_indent=_BODY + INDENT, break_long_words=False)
    return [line.replace("\0", " ") for line in lines]


def write_class(name: str, body: Body, parameters: Sequence[str] = (), doc: str = "", extra: Sequence[str] = ()) -> str:
    """`extra` are further statements of `__init__`."""
    lines = [f"class {name}(nn.Module):", *([doc, ""] if doc else [])]
    if body.modules:
        lines += [*_header("__init__", parameters), f"{_BODY}super().__init__()"]
        lines += [line for name, module in body.modules.items() for line in module.lines(_BODY, f"self.{name} = ")]
        lines += [*(_BODY + statement for statement in extra), ""]
    return "\n".join([*lines, *body.forward])
