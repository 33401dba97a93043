import re

from cnncalc.formats.keras.read.activations import FUNCTIONS
from cnncalc.formats.keras.read.table import LAYERS, OPERATIONS
from tests.support import check_generated


def listing(names):
    """`Conv1D`, `Conv2D` and `Conv3D` become `Conv1D/2D/3D`."""
    ranks = {}
    for name in sorted(names):
        ranks.setdefault(re.sub(r"\dD", "{}", name), []).extend(re.findall(r"\dD", name))
    return ", ".join(f"`{name.format('/'.join(found))}`" for name, found in ranks.items())


def test_the_page_lists_what_the_tables_hold():
    parts = {
        "Layers": LAYERS,
        "Activations, also as operations": FUNCTIONS,
        "Operations": OPERATIONS.keys() - FUNCTIONS,
    }
    check_generated(
        "keras.md", "supported", "\n\n".join(f"**{title}:** {listing(names)}" for title, names in parts.items())
    )
