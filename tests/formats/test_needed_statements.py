"""Which statements of a script run when one of its classes is asked for."""

import ast

import pytest

from cnncalc.formats.pytorch.trace.needed import up_to_last_needed

# Each line is a statement, and those that must not run end in a comment.
SCRIPTS = {
    "what follows": """
import torch
print("before")
class Net: pass
torch.manual_seed(0)  #
model = Net()  #
""",
    "a helper and a setting further down": """
class Net: width = staticmethod(lambda: helper())
def helper(): return SIZES
print("between")
SIZES = [1]
SIZES.append(2)
print(SIZES)  #
""",
    "a registry and a patch": """
KINDS = {}
def note(kind): KINDS[kind.__name__] = kind
class Net: kinds = KINDS
note(int)
Net.depth = 3
unrelated = 1  #
""",
    "names that the loop happens to share": """
args = parse()
log = logger()
class Net: parts = [i for i in args.sizes], lambda x: log(x, input)
for i, (x, input) in enumerate(data): loss(x).backward(); args.rate /= 2  #
log.info("done")  #
""",
    "the second model of a script": """
def train(model): model().backward()
class First: pass
train(First())  #
accuracy = evaluate()  #
from torch import nn
WIDTH = 8
class Net(nn.Module): width = WIDTH
train(Net())  #
""",
    "under a guard": """
class Net: width = WIDTH
if __name__ == "__main__": WIDTH = 3  #
""",
    "an object needs the whole file": """
Net = make()
load(Net)
""",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_runs_only_as_far_as_it_is_needed(name):
    lines = SCRIPTS[name].splitlines()
    kept = up_to_last_needed(ast.parse(SCRIPTS[name]), "Net")[0].body
    assert [lines[each.lineno - 1] for each in kept] == [line for line in lines if line and not line.endswith("#")]
