"""What a name means at one place in the expansion: a variable, or an earlier layer."""

from typing import Any, NamedTuple

from cnncalc.core.diagnostics import Fault, closest, suggest
from cnncalc.core.shape import Layout
from cnncalc.formats.spec.expressions.literals import count_entries
from cnncalc.formats.spec.state import BuildState, Sources
from cnncalc.formats.spec.syntax.faults import Unknown


class Target:
    """An earlier item: its full path, and the nodes that are its output."""

    def __init__(self, path: str, nodes: Sources) -> None:
        self.path, self.nodes = path, nodes


class Word(str):
    """A block argument that is no variable, with the layer that it names, if any, where the call is written."""

    target: Target | None


class FileState:
    """What holds for all items of one file during one build."""

    def __init__(self, given_names: set[str]) -> None:
        self.layout: Layout | None = None
        self.layout_declared = False  # or else it is what a shape has shown
        self.variables: dict[str, Any] = {}
        self.given_names = given_names

    @property
    def value_order(self) -> Layout:
        """The order in which `flatten`, `reshape` and `matmul` take values."""
        return self.layout or "channels_first"


class Scope(NamedTuple):
    file: FileState
    build: BuildState
    local: dict[str, Any]  # block arguments and loop variables
    inputs: dict[str, Sources]  # the file's
    prefixes: tuple[str, ...] = ("",)  # the paths to look for a layer under, innermost first
    previous: Sources = ()
    arriving: Sources = ()  # what the current item reads
    block_input: Sources | None = None  # what `input` means inside a block
    in_repeat: bool = False  # then `index` is that of the `repeat`, even under a `for`

    def reading(self, previous: Sources, arriving: Sources) -> "Scope":
        """As `_replace` would, in a fifth of its time: this runs for every item."""
        file, build, local, inputs, prefixes, _, _, block_input, in_repeat = self
        return tuple.__new__(Scope, (file, build, local, inputs, prefixes, previous, arriving, block_input, in_repeat))

    def calling(self, arguments: dict[str, Any], path: str) -> "Scope":
        """Inside a block that is called from here."""
        file, build, _, inputs, prefixes, previous, arriving, _, _ = self
        return Scope(file, build, arguments, inputs, (f"{path}.", *prefixes), previous, arriving, block_input=arriving)

    def with_variables(self, variables: dict[str, Any], in_repeat: bool) -> "Scope":
        if len(self.local) > 16:
            self.build.spend(len(self.local) // 16)
        return self._replace(local=self.local | variables, in_repeat=in_repeat)

    def is_variable(self, name: str) -> bool:
        return name in self.local or name in self.file.variables or name == "in_channels"

    def variable(self, name: str, otherwise: str | bool | None = None) -> Any:
        """`otherwise` is what the name means if it is no variable."""
        values = self.local if name in self.local else self.file.variables
        if name in values:
            self.build.variables_read += 1
            value = values[name]
            if value is Unknown:
                raise Unknown
            if type(value) is tuple:
                self.build.spend(count_entries(value) // 2)
            return value
        if name == "in_channels" and self.arriving:
            self.build.variables_read += 1
            return self.build.channels_of(self.arriving)
        if otherwise is not None and name != "in_channels":
            return otherwise
        raise self.unknown_variable(name)

    def unknown_variable(self, name: str, otherwise: str = "") -> Fault:
        """`otherwise` is the advice for when no variable was meant."""

        def help() -> str:
            if name == "index":
                return "`index` exists under `repeat` and `for`; a block sees it only if it is passed as an argument"
            if name == "in_channels":
                return "`in_channels` exists only in an item that something arrives at"
            match = closest(name, [*self.local, *self.file.variables, "in_channels"][-500:])
            advice = otherwise or f"put it in quotes if it is a word: '{name}'"
            return f"did you mean `{match}`?" if match else f"define it under `vars`, or {advice}"

        return Fault("unknown-variable", f"there is no variable `{name}` here", help)

    def _previous_path(self) -> str:
        """The item that `previous` is the output of: `conv1` for `conv1.relu`, or a block call for its last layer."""
        path = parent = self.previous[0]
        while len(parent := parent.rpartition(".")[0]) > len(self.prefixes[0]):
            if self.build.outputs.get(parent) == self.previous and f"{parent}.0" not in self.build.outputs:
                path = parent
        return path

    def find(self, name: str) -> Target | None:
        if name == "previous":
            return Target(self._previous_path(), self.previous) if self.previous else None
        outputs = self.build.outputs
        if name == "input" and self.block_input is not None:
            return Target(name, self.block_input)
        if name in self.inputs and not any(prefix + name in outputs for prefix in self.prefixes[:-1]):
            return Target(name, self.inputs[name])  # unless a layer inside a block hides it
        for prefix in self.prefixes:
            if (path := prefix + name) in outputs:
                return Target(path, outputs[path])
        return self._further_output(*name.rsplit(":", 1)) if ":" in name else None

    def _further_output(self, name: str, part: str) -> Target | None:
        """`rnn:hidden`. A layer that could not be built stands for its own."""
        if not ((layer := self.find(name)) and layer.nodes):
            return None
        value, builder = f"{layer.nodes[0]}:{part}", self.build.builder
        return Target(value, (value,)) if value in builder else None if builder.value(layer.nodes[0]) else layer

    def unknown_layer(self, name: str) -> Fault:
        def help() -> str:
            if ":" in name and self.find(name.rpartition(":")[0]):
                return "`return_state: true` gives `:hidden` and an LSTM's `:cell`, and `indices: true` `:indices`"
            inside = next((path for path in reversed(self.build.outputs) if path.endswith(f".{name}")), None)
            if inside:
                return f"it is inside another item; write its path, `{inside}`"
            if name in self.file.given_names:
                return f"`{name}` comes later, or is inside an item that was skipped; layers run in the order listed"
            paths = list(self.build.outputs)[-500:]
            visible = [
                path.removeprefix(prefix) for prefix in self.prefixes for path in paths if path.startswith(prefix)
            ]
            return suggest(name, dict.fromkeys([*self.inputs, *visible, "previous"]), "names so far")

        return Fault("unknown-name", f"no earlier layer or input is named `{name[:80]}`", help)
