import pytest

from cnncalc.core.overrides import Overrides
from cnncalc.formats.loading import open_source


@pytest.mark.parametrize(("suffix", "words"), [(".mlmodel", "does not read"), (".safetensors", "only weights")])
def test_other_model_formats_are_not_taken_for_specs(suffix, words, tmp_path):
    (path := tmp_path / f"net{suffix}").write_bytes(b"\x00\x01")
    (found,) = open_source(str(path)).build(Overrides()).diagnostics
    assert (found.rule, words in found.message) == ("invalid-model", True)
