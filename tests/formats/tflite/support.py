import json

from cnncalc.core.overrides import Overrides
from cnncalc.formats.loading import open_source
from tests.support import run


def graph_of(net, folder, *outputs, **overrides):
    return open_source(net.save(folder / "net.tflite", *outputs)).build(Overrides(**overrides))


def micro(model, *options, input=None):
    """The JSON of `memory --for micro`."""
    return json.loads(run("memory", model, "--for", "micro", "--format", "json", *options, input=input).stdout)
