from itertools import product

from cnncalc.core.transposed_window import TransposedWindow
from cnncalc.core.window import Window, word_padding

SMALL = range(1, 5)


def test_outputs_are_the_places_where_the_window_fits():
    for size, kernel, stride, dilation, before, after in product(range(1, 10), SMALL, SMALL, (1, 2), (0, 1), (0, 2)):
        starts = [at for at in range(-before, size + after, stride) if at + dilation * (kernel - 1) < size + after]
        assert max(Window(size, kernel, stride, dilation, before, after).outputs, 0) == len(starts)


def test_same_gives_the_size_over_the_stride_rounded_up():
    for size, kernel, stride in product(range(1, 10), SMALL, SMALL):
        before, after = word_padding("same", size, kernel, stride)
        assert Window(size, kernel, stride, 1, before, after).outputs == len(range(0, size, stride))
        assert after - before in (0, 1)


def test_a_transposed_output_reads_the_inputs_that_write_to_it():
    for kernel, stride, dilation, before, output in product(SMALL, SMALL, SMALL, (0, 1), range(6)):
        writers = [
            at for at in range(-20, 20) for tap in range(kernel) if at * stride + tap * dilation - before == output
        ]
        assert list(TransposedWindow(9, kernel, stride, dilation, before).reads(output)) == writers
