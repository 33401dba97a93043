"""A layer that leaves out a fact, or its row in a table, fails here."""

from inspect import getmembers
from typing import get_args

import pytest

from cnncalc.formats.keras.write.writer import WRITERS
from cnncalc.formats.onnx.write.writer import EMITTERS
from cnncalc.formats.pytorch.write.writer import STATEMENTS
from cnncalc.layers import layer_types
from cnncalc.layers.base import Family, Layer
from cnncalc.verification.backend.kernels import KERNELS

TABLES = {"kernels": KERNELS, "Keras writer": WRITERS, "ONNX writer": EMITTERS, "PyTorch writer": STATEMENTS}


def unstated(layer):
    facts = [name for name, member in getmembers(layer) if getattr(member, "__isabstractmethod__", False)]
    return facts + ["family"] * (getattr(layer, "family", None) not in get_args(Family))


@pytest.mark.parametrize("name", layer_types())
def test_a_layer_states_every_fact(name):
    assert unstated(layer_types()[name]) == []


def test_no_fact_has_a_default():
    assert {"output_shape", "arrays", "count_macs", "dependence", "backward", "about_work", "family"} <= {
        *unstated(Layer)
    }


@pytest.mark.parametrize("table", TABLES)
def test_a_table_has_a_row_for_every_layer(table):
    assert set(TABLES[table]) == set(layer_types().values())
