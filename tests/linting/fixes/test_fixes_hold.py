"""Breaks random networks, follows each piece of help as a reader would, and lints the result."""

import json
import re
from collections import Counter

import yaml
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import cnncalc
from tests.networks import networks

FIXED_RULES = (
    *("kernel-too-large", "shape-mismatch", "wrong-input-size", "not-divisible"),
    *("dropped-input", "stride-skips-input", "padding-only-window", "checkerboard"),
)
WINDOWED = ("conv", "depthwise_conv", "separable_conv", "conv_transpose", "maxpool", "avgpool")


def items_in(tree):
    """Each item with the list that holds it, in the order written."""
    for item in tree:
        if isinstance(item, list):
            yield from items_in(item)
        else:
            yield tree, item
            for key in ("layers", "shortcut", "branches"):
                yield from items_in(arguments(item).get(key, []))


def arguments(item):
    return next(iter(item.values()))


def with_mappings(tree):
    for index, item in enumerate(tree):
        if isinstance(item, list):
            with_mappings(item)
            continue
        ((kind, value),) = item.items() if isinstance(item, dict) else [(item, {})]
        tree[index] = {kind: value if isinstance(value, dict) else {"kernel": value}}
        for key in ("layers", "shortcut", "branches"):
            with_mappings(arguments(tree[index]).get(key, []))


def text_of(spec):
    return yaml.safe_dump(json.loads(json.dumps(spec)), sort_keys=False)


def lines_of(spec):
    """The line of each item, in the order of `items_in`."""
    lines = text_of(spec).splitlines()
    return [number for number, line in enumerate(lines, 1) if re.match(r" *(- )+[a-z_0-9]+:", line)]


def lint(spec):
    """Each diagnostic, with the item that it is on."""
    items = dict(zip(lines_of(spec), [item for _, item in items_in(spec["layers"])], strict=True))
    return [(each, items.get(each.line)) for each in cnncalc.lint(cnncalc.loads(text_of(spec)))]


def damage(spec, random):
    windowed = [item for _, item in items_in(spec["layers"]) if next(iter(item)) in WINDOWED]
    resizing = [arguments(item) for _, item in items_in(spec["layers"]) if "upsample" in item]
    for _ in range(random.randint(1, 2)):
        way = random.choice(["input", "kernel", "stride", "padding", "filters", "groups", "in_channels", "like"])
        target = arguments(random.choice(windowed)) if windowed else {}
        if way == "input":
            spec["input"] |= {axis: random.randint(1, 9) for axis in spec["input"] if axis != "channels"}
        elif way == "like":
            for each in resizing:
                if each.pop("like", None):
                    each["scale"] = 2
        elif way in ("kernel", "stride", "padding") or "filters" in target:
            target[way] = random.choice({"kernel": [2, 5, 7, 21], "padding": [0, 1]}.get(way, [2, 3]))


def followed(spec, piece, diagnostic):
    """The specs that one piece of help leads to, each with the item at fault. Nothing if it names no change."""

    def fresh():
        copy = json.loads(json.dumps(spec))
        return copy, dict(zip(lines_of(copy), items_in(copy["layers"]), strict=True))

    if sized := re.match(r"(?:use an input of(?: at least)?|an input of|the nearest .* are) (.*)", piece):
        for sizes in re.findall(r"\d[\d×]*", sized[1].partition("(")[0]):
            copy, items = fresh()
            axes = [axis for axis in copy["input"] if axis != "channels"]
            numbers = [int(number) for number in sizes.split("×")]
            copy["input"] |= dict(zip(axes, numbers * (len(axes) // len(numbers)), strict=True))
            yield copy, items[diagnostic.line][1]
        return
    copy, items = fresh()
    holder, faulty = items[diagnostic.line]
    if added := re.match(r"add `(.*?)` before \S+(?: and (set .*))?", piece):
        holder.insert(next(at for at, item in enumerate(holder) if item is faulty), yaml.safe_load(added[1]))
        piece = added[2] or ""
    elif left := re.match(r"leave `(\w+)` out", piece):
        del arguments(faulty)[left[1]]
    elif not re.match(r"set `\w+: ", piece):
        return
    for group in piece.partition(" (then ")[0].split(", and ") if piece.startswith("set ") else ():
        values, _, targets = group.rpartition("` on ")
        for target in re.split(", | and ", targets):
            line = re.search(r"\(line (\d+)\)", target)
            for value in re.findall(r"`(.*?)`", values + "`"):
                arguments(items[int(line[1]) if line else diagnostic.line][1]).update(yaml.safe_load(value))
    yield copy, faulty


def test_every_offered_fix_removes_its_fault():
    applied = Counter()

    @settings(max_examples=200)
    @given(networks(max_items=4), st.randoms(use_true_random=True))
    def holds(text, random):
        spec = yaml.safe_load(text)
        with_mappings(spec["layers"])
        damage(spec, random)
        before = lint(spec)
        errors = sum(each.severity == "error" for each, _ in before)
        assume(before)
        for diagnostic, _ in before:
            for piece in diagnostic.help.split("; or ") if diagnostic.rule in FIXED_RULES else ():
                for mended, faulty in followed(spec, piece, diagnostic):
                    after = lint(mended)
                    story = f"{text_of(spec)}{diagnostic}\n{piece}\n{[str(each) for each, _ in after]}"
                    remaining = [each for each, item in after if item is faulty]
                    assert diagnostic.rule not in [each.rule for each in remaining], story
                    assert "error" not in [each.severity for each in remaining], story
                    if "needs a change too" not in piece:
                        assert sum(each.severity == "error" for each, _ in after) <= max(errors - 1, 0), story
                    applied[diagnostic.rule] += 1
                    applied[piece.split()[0]] += 1

    holds()
    assert set(applied) >= {*FIXED_RULES, "use", "the", "an", "set", "add", "leave"}, applied
