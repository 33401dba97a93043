"""`verify` and `forward` on a PyTorch module, which states no input size."""

import numpy as np
import pytest
from torch import nn

import cnncalc

MODULE = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU())


def test_verify_measures_what_the_module_holds():
    result = cnncalc.verify(MODULE, input=(3, 8, 8))
    assert result.ok
    assert result.measured.params == sum(each.numel() for each in MODULE.parameters())


@pytest.mark.parametrize(("given", "expected"), [((2, 3, 8, 9), (2, 4, 6, 7)), ((3, 8, 9), (4, 6, 7))])
def test_forward_finds_out_whether_there_is_a_batch_axis(given, expected):
    assert cnncalc.forward(MODULE, np.ones(given)).shape == expected


def test_forward_reports_an_array_that_fits_neither_way():
    with pytest.raises(cnncalc.CnncalcError):
        cnncalc.forward(MODULE, np.ones((2, 5, 8, 9)))
