"""Common ways of mistyping an item, each answered with the line that was meant."""

from __future__ import annotations

import ast
import re
from math import prod

from cnncalc.diagnostics import Fault, closest
from cnncalc.notation import split_sizes
from cnncalc.spec.aliases import TYPES, Spelling, argument_names, argument_spellings, is_harmless, read_type
from cnncalc.spec.declarations import ITEM_KEYS, ITEM_LAYERS, STRUCTURES
from cnncalc.spec.keys import plain
from cnncalc.spec.tree import Scalar, Sequence, Tree, is_null, written

_CONVOLUTION = "in_channels filters kernel stride padding"
# The order of positional arguments, where it is not that of our own declaration.
_PYTORCH_ORDER = {
    "conv": f"{_CONVOLUTION} dilation groups bias",
    "conv_transpose": f"{_CONVOLUTION} output_padding groups bias dilation",
    "dense": "in_features units bias",
    "fc": "in_features units bias",
    "groupnorm": "groups in_channels eps affine",
    "upsample": "size scale mode",
}
_ORDER = {
    "conv": "filters kernel stride padding",
    "conv_transpose": "filters kernel stride padding",
    "separable_conv": "filters kernel stride padding",
    "depthwise_conv": "kernel stride padding",
    "maxpool": "kernel stride padding dilation",
    "avgpool": "kernel stride padding ceil_mode",
    "dense": "units activation",
}
_VAGUE = {
    "pool": ("maxpool", "avgpool"),
    "pooling": ("maxpool", "avgpool"),
    "subsample": ("avgpool", "maxpool"),
    "globalpool": ("global_avgpool", "global_maxpool"),
    "globalpooling": ("global_avgpool", "global_maxpool"),
    "norm": ("batchnorm", "layernorm", "groupnorm", "instancenorm", "lrn"),
    "normalization": ("batchnorm", "layernorm", "groupnorm", "instancenorm", "lrn"),
    "output": ("dense", "fc"),
}
_EXAMPLES = {
    "filters": "32",
    "kernel": "3",
    "units": "10",
    "groups": "8",
    "size": "7",
    "factor": "2",
    "layers": "[relu]",
}


def space_after_colons(line: str) -> str:
    return re.sub(r"(?<=[A-Za-z_\d])[:：](?=[^\s\]:])(?![^\[\]{}]*\])|(?<=\w)：", ": ", line)


def rewritten(tree: Tree, replacement: str, end: Tree | None = None) -> str:
    """The line of `tree`, in backticks, with its text (through `end`) replaced."""
    line, end = tree.file.line(tree.line), end or tree
    if len(line) > 200 or end.line != tree.line or (end.length == 1 and not isinstance(end, Scalar)):
        return f"`{replacement}`"
    rest = re.split(r"\s+#", line[end.column - 1 + end.length :])[0]
    return f"`{(line[: tree.column - 1] + replacement + rest).strip()}`"


def flow(type_name: str, arguments: dict[str, str]) -> str:
    listed = ", ".join(f"{name}: {value}" for name, value in arguments.items())
    return f"{type_name}: {{{listed}}}" if arguments else type_name


def example(type_name: str, given: dict[str, Tree], missing: list[str]) -> str:
    """The item with its missing arguments filled in."""
    declared = ITEM_LAYERS[type_name].arguments if type_name in ITEM_LAYERS else {}
    filled = {name: next(iter(declared[name].choices), "…") if name in declared else "…" for name in missing}
    filled |= {name: _EXAMPLES[name] for name in missing if name in _EXAMPLES}
    if type_name.endswith("pool") and "kernel" in missing:
        filled["kernel"] = "2"
    return flow(type_name, {name: written(value, 1) for name, value in given.items()} | filled)


def punctuation(key: Scalar, value: Tree | None, before: Tree | None = None) -> Fault | None:
    """For a key that is only unknown because YAML cut the line where it was not meant to."""
    line = key.file.line(key.line).strip() if len(key.file.line(key.line)) <= 200 else key.text[:200]
    if re.search("[:：]", key.text):
        return key.fault("invalid-yaml", "YAML needs a space after a colon", f"write `{space_after_colons(line)}`")
    if is_null(value) and re.fullmatch(r"\w+ *= *[^=]+", key.text):
        corrected = re.sub(r"(?<=\w) *=(?!=) *", ": ", line)
        return key.fault("invalid-yaml", "YAML writes `key: value`, not `key=value`", f"write `{corrected}`")
    if is_null(value) and key.text.isdigit() and isinstance(before, Scalar) and before.line == key.line:
        run = re.match(r"\d+(?:, ?\d+)+", key.file.line(key.line)[before.column - 1 :][:200])
        if run:
            cut = Tree(key.file, key.line, before.column, len(run[0]))
            readings = [run[0].replace(",", "")] if re.fullmatch(r"\d{1,3}(,\d{3})+", run[0]) else []
            if not readings or len(set(run[0].split(","))) == 1:
                readings.append(str(split_sizes(run[0])))
            help = "write " + " or ".join(rewritten(cut, reading) for reading in readings)
            return cut.fault("invalid-yaml", f"inside braces, YAML cuts `{run[0]}` at its commas", help)
    return None


def unknown_type(word: Scalar, value: Tree | None, blocks: list[str]) -> Fault:
    name = plain(word.text)
    if (vague := re.sub("[123]d$", "", name)) in _VAGUE:
        choices = " or ".join(_retyped(word, value, choice) for choice in _VAGUE[vague])
        return word.fault("ambiguous-layer", f"`{word.text}` does not say which kind of layer", f"write {choices}")
    if name in ("input", "inputlayer"):
        return word.fault("unknown-layer", "the input is not a layer", "give it at the top level: `input: 28x28x1`")
    if value is None and (meant := _call(word.text) or _shorthand(word.text)):
        return word.fault(
            "unknown-layer", f"`{written(word)}` is not how a spec writes a layer", f"write {rewritten(word, meant)}"
        )
    if fault := punctuation(word, word):
        return fault

    def help() -> str:
        known = {plain(alias): alias for aliases in TYPES.values() for alias in aliases.split()}
        known |= {plain(other): other for other in (*ITEM_LAYERS, *STRUCTURES, *blocks)}
        if any(name in argument_spellings(Spelling(type_name)) for type_name in ITEM_LAYERS):
            return "that is an argument: put the layer's type first, as in `- conv: {filters: 32, kernel: 3}`"
        if match := closest(re.sub("[123]d", "", name), known):
            spelling = None if known[match] in blocks else read_type(known[match])
            return f"did you mean `{spelling.type if spelling else known[match]}`?"
        return f"define it under `blocks`, or use one of {', '.join([*blocks[:12], *ITEM_LAYERS, *STRUCTURES])}"

    return word.fault("unknown-layer", f"there is no layer type or block `{written(word)}`", help)


def _retyped(word: Scalar, value: Tree | None, type_name: str) -> str:
    meant = _prose(type_name, value.text) if isinstance(value, Scalar) else None
    return rewritten(word, meant, value) if meant else rewritten(word, type_name)


def unknown_argument(key: Scalar, owner: str, known: dict[str, str], is_block: bool) -> Fault:
    """`known` maps plain spellings to argument names."""
    if key.text in ("k", "f") and "F" in known:
        message = f"`{key.text}` could be the kernel or the filters: the textbook's K is filters, and its F the kernel"
        choices = "`kernel` for the window's size" + " or `filters` for the output channels" * ("filters" in known)
        return key.fault("ambiguous-argument", message, f"write {choices}")

    def help() -> str:
        if plain(key.text) in ("inputshape", "inputsize", "batchinputshape"):
            return "give the input's shape at the top level, as `input:`"
        if not is_block and read_type(key.text):
            return f"if `{key.text}` is the next layer, start its line with `- `, at the indent of this item's dash"
        choices = known | {name: name for name in ITEM_KEYS}
        if match := closest(plain(key.text), choices):
            return f"did you mean `{choices[match]}`?"
        own = dict.fromkeys(known.values()) if is_block else argument_names(owner)
        return f"{owner} takes {', '.join(own)}" if own else f"{owner} takes no arguments of its own"

    return key.fault("unknown-key", f"{owner} has no argument `{written(key)}`", help)


def short_form(word: Scalar, spelling: Spelling, name: str, value: Tree) -> Fault | None:
    """For a short form that holds more than the one argument `name`."""
    declared = ITEM_LAYERS[spelling.type].arguments.get(name)
    if declared is None:
        return None
    entries = [written(item) for item in value.items] if isinstance(value, Sequence) else []
    if isinstance(value, Scalar):
        if meant := _prose(spelling.type, value.text):
            return value.fault(
                "invalid-value",
                f"`{written(value)}` is more than one argument",
                f"write {rewritten(word, meant, value)}",
            )
        if "," in value.text and not re.fullmatch(r"\d{1,3}(,\d{3})+", value.text):
            entries = [str(size) for size in split_sizes(value.text) or []]
    if len(entries) < 2:
        return None
    by_position = _positional(word.text, spelling, entries, {})
    readings = [by_position] if by_position else []
    if declared.kind in ("sizes", "padding", "ratios", "shape", "order", "axes"):
        if name != "kernel" or spelling.rank is None or (len(set(entries)) == 1 and len(entries) == spelling.rank):
            return None
        readings += [flow(spelling.type, {"kernel": f"[{', '.join(entries)}]"})] * (len(entries) == spelling.rank)
    help = "write " + " or ".join(rewritten(word, reading, value) for reading in readings)
    message = f"`{written(value)}` does not say which argument each value is"
    return value.fault(
        "ambiguous-argument", message, help if readings else f"name them: {', '.join(argument_names(spelling.type))}"
    )


def arithmetic(name: str, value: Tree) -> Fault | None:
    """For `3*3` and `2/2` where sizes are wanted, which are seldom meant as arithmetic."""
    if not isinstance(value, Scalar) or value.text.isdigit():
        return None
    if re.fullmatch(r"\d{1,10}( *\* *\d{1,10}){1,3}", value.text):
        sizes = re.findall(r"\d+", value.text)
        product = prod(map(int, sizes))
        help = f"write {rewritten(value, 'x'.join(sizes))} or {rewritten(value, str(product))}"
        return value.fault("ambiguous-argument", f"is `{value.text}` {'×'.join(sizes)}, or {product}?", help)
    if name == "kernel" and (match := re.fullmatch(r"([\dx×]+) */ *(\d+)", value.text)):
        help = f"write {rewritten(value, f'{match[1]}, stride: {match[2]}')}, with the stride as its own argument"
        return value.fault("ambiguous-argument", f"is `{value.text}` a division, or a kernel and a stride?", help)
    return None


def _positional(spelled: str, spelling: Spelling, values: list[str], keywords: dict[str, str]) -> str | None:
    # PyTorch writes Conv2d and Linear, and lists the input size first; Keras writes Conv2D and Dense.
    pytorch = re.search(r"nn\.|\dd|Linear|Norm$|Upsample$", spelled, re.ASCII) or spelled == "linear"
    order = (_PYTORCH_ORDER.get(spelling.type) if pytorch else None) or _ORDER.get(spelling.type)
    names = order.split() if order else argument_names(spelling.type)
    if len(values) > len(names):
        return flow(spelling.type, {}) if values == ["True"] else None
    known = argument_spellings(spelling)
    arguments = {name: str(value) for name, value in spelling.dialect.defaults} | dict(zip(names, values, strict=False))
    arguments |= {
        known.get(plain(key), key): value for key, value in keywords.items() if not is_harmless(key, spelling.type)
    }
    return flow(re.sub(r".*\.", "", spelled) if spelling.dialect.quirk else spelling.type, arguments)


def _call(text: str) -> str | None:
    """`nn.Conv2d(3, 64, 7)`"""
    try:
        call = ast.parse(text[:500].rstrip(","), mode="eval").body
        if not isinstance(call, ast.Call) or not (spelling := read_type(ast.unparse(call.func))):
            return None
        values = [ast.unparse(value).strip("'") for value in call.args]
        keywords = {str(keyword.arg): ast.unparse(keyword.value).strip("'") for keyword in call.keywords}
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return _positional(text.partition("(")[0], spelling, values, keywords)


def _shorthand(text: str) -> str | None:
    """The VGG paper's `conv3-64` and `FC-1000`, and a type with its arguments but no colon."""
    if match := re.fullmatch(r"conv(\d+)-(\d+)", text, re.IGNORECASE):
        return flow("conv", {"filters": match[2], "kernel": match[1], "padding": "same"})
    match = re.fullmatch(r"([A-Za-z_]+(?:[123][dD])?)[ -]+([\d{].*)", text[:200])
    if match and (spelling := read_type(match[1])):
        return _prose(spelling.type, match[2]) or f"{spelling.type}: {match[2]}"
    return None


def _prose(type_name: str, text: str) -> str | None:
    """`10 5x5 filters, stride 1, pad 2`, `filters=10, kernel=5` and `2/2`"""
    known = argument_spellings(Spelling(type_name))
    if "kernel" not in known or len(text) > 200:
        return None
    if (match := re.fullmatch(r"([\dx×]+) */ *(\d+)", text)) and "filters" not in known:
        return flow(type_name, {"kernel": match[1], "stride": match[2]})
    arguments = {}
    for match in re.finditer(r"([A-Za-z_]+)(?: *= *| +)(\d+(?:x\d+)*|same|valid)\b", text):
        if plain(match[1]) in known:
            arguments[known[plain(match[1])]] = match[2]
            text = text.replace(match[0], "")
    if not arguments and not re.search(r"\d +(\d|filters)|\d[x×]\d+, *\d|\d, *\d+[x×]\d", text):
        return None
    loose = re.findall(r"\d+(?:[x×]\d+)*", text)
    loose.sort(key=lambda value: not value.isdigit(), reverse="filters" not in known)
    free = [name for name in ("filters", "kernel", "stride") if name in known and name not in arguments]
    return flow(type_name, dict(zip(free, loose, strict=False)) | arguments)
