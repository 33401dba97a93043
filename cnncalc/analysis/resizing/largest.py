"""The largest batch, and the largest input, at which a figure stays within a limit.

The figure must not fall as they grow. Each guess is interpolated from those before it, so a few builds are enough.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count
from math import inf, lcm

from cnncalc.analysis.receptive_field import receptive_fields
from cnncalc.analysis.resizing.resizer import Resizer
from cnncalc.core.shape import MAX_SIZE, Shape
from cnncalc.graph import Graph

# A figure of a complete graph; or None to pass that graph over, like one that does not build.
Measure = Callable[[Graph], float | None]


def largest_batch(graph: Graph, measure: Measure, limit: float) -> int | None:
    """None if not even one sample fits. It needs no build."""
    return _Search(graph.batch, limit).run(lambda batch: measure(graph._replace(batch=batch)))


def largest_input(resizer: Resizer, measure: Measure, limit: float) -> Graph | None:
    """The build at that size, or None if no size both builds and fits. `resizer.graph` must be complete.

    The axes keep their proportions, and so do further inputs with as many axes. If `resizer.budget.is_spent`
    afterwards, the answer still fits, but a larger one may too.
    """
    graph, longest = resizer.graph, max(resizer.own_size, default=0)
    if not longest:
        return None
    rank = len(graph.inputs[resizer.names[0]])
    period = lcm(*{jump.numerator for field in receptive_fields(graph) for jump in field.jump or ()}) or 1
    fitting: dict[int, Graph] = {}

    def shapes(size: int, step: int) -> dict[str, Shape]:
        def scaled(old: int) -> int:
            change = (old * size // longest - old) // step * step
            return size if old == longest else max(old + change, (old - 1) % step + 1)

        return {
            name: tuple([scaled(old) if axis in resizer.axes and len(shape) == rank else old for axis, old in axes])
            for name, shape in graph.inputs.items()
            for axes in [enumerate(shape)]
        }

    def figure_at(size: int) -> float | None:
        built = graph if size == longest else resizer.attempt(shapes(size, 1))
        if not (built and built.complete) and shapes(size, period) != shapes(size, 1):
            built = resizer.attempt(shapes(size, period))  # the shorter axes have to move by whole periods too
        if not (built and built.complete) or (figure := measure(built)) is None:
            return None
        if figure <= limit:
            fitting.clear()
            fitting[size] = built
        return figure

    size = _Search(longest, limit, period, len(resizer.axes)).run(figure_at, lambda: resizer.budget.is_spent)
    return None if size is None else fitting[size]


class _Search:
    """Narrows the sizes between `low` and `high`, for a figure that is about linear in `size ** power`.

    A network that builds at `start` also does a whole `period` of its strides away, until it gets too small or meets a
    layer of a fixed size. So those sizes come first, and one of them that fails bounds the search. Sizes in between
    may or may not build, and are tried only within the last period.
    """

    def __init__(self, start: int, limit: float, period: int = 1, power: int = 1) -> None:
        self.start, self.limit, self.period, self.power = start, limit, period, power
        self.low, self.high = 0, MAX_SIZE + 1
        self.figures: dict[int, float] = {}
        self.failed: set[int] = set()

    def run(self, figure_at: Callable[[int], float | None], must_stop: Callable[[], bool] = bool) -> int | None:
        size: int | None = self.start
        best, gaps = None, [inf, inf, inf]
        while size and not must_stop():
            if (figure := figure_at(size)) is not None:
                self.figures[size] = figure
            if figure is None and (size - self.start) % self.period:
                self.failed.add(size)
            elif size < self.start if figure is None else figure <= self.limit:
                self.low, best = size, best if figure is None else size
            else:
                self.high = size
            gaps.append(self.high - self.low)
            is_slow = len(gaps) > 7 and 2 * gaps[-1] > gaps[-3]
            size = next(self._near(self._halfway() if is_slow else self._guess()), None)
        return best

    def _guess(self) -> int:
        """Where the line through the nearest two figures meets the limit."""
        ends = [size for size in (self.low, self.high) if size in self.figures]
        has_failed = len(ends) < (self.low > 0) + (self.high <= MAX_SIZE)
        if has_failed or not ends:
            return self._halfway()
        nearest = sorted(self.figures, key=lambda size: (size not in ends, abs(size - ends[0])))[:2]
        (x, y), (other_x, other_y), *_ = [(size**self.power, self.figures[size]) for size in nearest] + [(0, 0)]
        if y == other_y:
            return self._halfway()
        volume = x + (self.limit - y) * (other_x - x) / (other_y - y)
        return int(min(max(volume, 0) ** (1 / self.power), MAX_SIZE))

    def _halfway(self) -> int:
        return int(((self.low + 1) * self.high) ** 0.5) if self.high > 4 * self.low else (self.low + self.high) // 2

    def _near(self, guess: int) -> Iterator[int]:
        """The sizes that are still in question, the most telling first."""
        open_sizes = range(self.low + 1, self.high)
        if whole := open_sizes[(self.start - open_sizes.start) % self.period :: self.period]:
            yield whole[min(max((guess - whole.start) // self.period, 0), len(whole) - 1)]
        guess = min(max(guess, open_sizes.start), self.high - 1)
        for distance in count():
            if not (pair := [size for size in (guess - distance, guess + distance + 1) if size in open_sizes]):
                return
            yield from (size for size in pair if size not in self.failed)
