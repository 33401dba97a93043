"""What a rule is: its severity, manual, check, fixer and other facts, declared in one place."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal

from cnncalc.core.diagnostics import Severity
from cnncalc.graph import Node, Origin

if TYPE_CHECKING:
    from cnncalc.linting.rules.network import Network


class Finding:
    def __init__(
        self,
        origin: Origin,
        layer: str | None,
        message: str,
        help: str,
        notes: tuple[str, ...] = (),
        partner: Node | None = None,  # the other layer involved; an `ignore` on either silences the finding
        is_taste: bool = False,  # well-known networks do it too, so it is a note whatever the rule's severity
    ) -> None:
        self.origin, self.layer, self.message, self.help, self.notes = origin, layer, message, help, notes
        self.partner, self.is_taste = partner, is_taste


Check = Callable[["Network"], Iterator[Finding]]
# How a model is written, which no size or variable mends; an argument that no input suits; a window or its padding;
# a shape that is not the expected one, which any layer before it may be the cause of.
Cause = Literal["text", "argument", "window", "output"]


class Rule:
    """`fixer` and `trace` name functions in `linting.fixes`, which is loaded only once something is found."""

    def __init__(
        self,
        name: str,
        severity: Severity,
        manual: str,  # a summary, an explanation, and under `Example:` the diff from a bad spec to a good one
        check: Check | None,  # None where a reader, the builder or a command raises it
        fixer: str | None = None,  # from the node and its graph to edits that might mend it, the likeliest first
        trace: str | None = None,  # from the same to notes on where the fault arose
        resizes: bool = False,  # of a rule with a check: another input size may mend it
        cause: Cause | None = None,
        casts_doubt: bool = False,  # in a model that builds, it means that the figures may be wrong
        hides_files: bool = False,  # a build that stops at it has not shown which files the model reads
        always_shown: bool = False,  # as a note it bears on the figures, so it is not left to `lint` and JSON
        follows_the_includer: bool = False,  # in an included bundled spec, it comes of the includer's input or `set`
    ) -> None:
        self.name, self.severity, self.manual, self.check = name, severity, manual, check
        self.fixer, self.trace, self.resizes, self.cause = fixer, trace, resizes, cause
        self.casts_doubt, self.hides_files = casts_doubt, hides_files
        self.always_shown, self.follows_the_includer = always_shown, follows_the_includer

    @property
    def ignorable(self) -> bool:
        return self.check is not None or self.severity != "error"


CHECKED: dict[str, Rule] = {}
RAISED: dict[str, Rule] = {}


def rule(severity: Severity, **facts: Any) -> Callable[[Check], None]:
    """Declares a rule by its check. The function's name, with dashes, is the rule's, and its docstring the manual."""
    return lambda check: _register(CHECKED, check, severity, check, facts)


def raised(severity: Severity = "error", **facts: Any) -> Callable[[Callable[[], None]], None]:
    """The same for a rule that is raised elsewhere, whose function has only a name and a docstring."""
    return lambda manual: _register(RAISED, manual, severity, None, facts)


def _register(rules: dict[str, Rule], function: Any, severity: Severity, check: Check | None, facts: Any) -> None:
    name = function.__name__.replace("_", "-")
    rules[name] = Rule(name, severity, function.__doc__ or "", check, **facts)
