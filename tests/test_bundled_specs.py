import json

import pytest

import cnncalc
from tests.support import BUNDLED, run


@pytest.mark.parametrize("name", BUNDLED)
def test_meets_its_own_expectations(name):
    graph = cnncalc.analyze(name).graph
    assert graph.name == name
    assert {"output", "params"} <= {expectation.figure for expectation in graph.spec.expectations}
    result = run(name, "--json")
    assert (result.exit_code, json.loads(result.stdout)["diagnostics"]) == (0, [])


# Parameters and MACs from torchvision 0.29 and FlopCounterMode; None where the module fails at that size.
@pytest.mark.parametrize(
    ("name", "size", "variables", "expected"),
    [
        ("alexnet", (97, 131), {"classes": 7}, (57032519, 197175296)),
        ("alexnet", (16, 31), {"classes": 7}, None),
        ("vgg16", (97, 131), {"classes": 7}, (134289223, 3904711744)),
        ("vgg16", (16, 31), {"classes": 7}, None),
        ("vgg19", (97, 131), {"classes": 7}, (139598919, 4923927616)),
        ("vgg19", (16, 31), {"classes": 7}, None),
        ("resnet18", (97, 131), {"classes": 7}, (11180103, 567840640)),
        ("resnet18", (16, 31), {"classes": 7}, (11180103, 22703616)),
        ("resnet34", (97, 131), {"classes": 7}, (21288263, 1150660480)),
        ("resnet34", (16, 31), {"classes": 7}, (21288263, 43937280)),
        ("resnet50", (97, 131), {"classes": 7}, (23522375, 1281898880)),
        ("resnet50", (16, 31), {"classes": 7}, (23522375, 48928768)),
        ("resnet152", (97, 131), {"classes": 7}, (58158151, 3633789312)),
        ("resnet152", (16, 31), {"classes": 7}, (58158151, 124688384)),
        ("resnext50_32x4d", (97, 131), {"classes": 7}, (22994247, 1316962176)),
        ("resnext50_32x4d", (16, 31), {"classes": 7}, (22994247, 49895424)),
        ("densenet121", (97, 131), {"classes": 7}, (6961031, 716139904)),
        ("densenet121", (16, 31), {"classes": 7}, None),
        ("squeezenet1_1", (97, 131), {"classes": 7}, (726087, 70542336)),
        ("squeezenet1_1", (16, 31), {"classes": 7}, None),
        ("googlenet", (97, 131), {"classes": 7}, (5607079, 370982272)),
        ("googlenet", (16, 31), {"classes": 7}, (5607079, 16446976)),
        ("inception_v3", (97, 131), {"classes": 7}, (21799911, 511272448)),
        ("inception_v3", (16, 31), {"classes": 7}, None),
        ("mobilenet_v2", (97, 131), {"classes": 7}, (2232839, 96598912)),
        ("mobilenet_v2", (16, 31), {"classes": 7}, (2232839, 3869056)),
        ("mobilenet_v3_small", (97, 131), {"classes": 7}, (1525031, 19069832)),
        ("mobilenet_v3_small", (16, 31), {"classes": 7}, (1525031, 1781296)),
        ("shufflenet_v2_x1_0", (97, 131), {"classes": 7}, (1260779, 48115768)),
        ("shufflenet_v2_x1_0", (16, 31), {"classes": 7}, (1260779, 1933456)),
        ("efficientnet_b0", (97, 131), {"classes": 7}, (4016515, 128316960)),
        ("efficientnet_b0", (16, 31), {"classes": 7}, (4016515, 5838144)),
        ("convnext_tiny", (97, 131), {"classes": 7}, (27825511, 1090967808)),
        ("convnext_tiny", (16, 31), {"classes": 7}, None),
        ("r3d_18", (9, 97, 131), {"classes": 7}, (33169863, 27383182976)),
        ("r3d_18", (1, 5, 7), {"classes": 7}, (33169863, 43006208)),
        ("mobilenet_v2", (224, 224), {"width": 0.35}, (1677128, 59285808)),
        ("mobilenet_v3_small", (224, 224), {"width": 0.35}, (558744, 11238936)),
        ("mobilenet_v2", (224, 224), {"width": 0.75}, (2636424, 209069792)),
        ("mobilenet_v3_small", (224, 224), {"width": 0.75}, (1653920, 39115576)),
        ("mobilenet_v2", (224, 224), {"width": 1.4}, (6108776, 582195824)),
        ("mobilenet_v3_small", (224, 224), {"width": 1.4}, (4373824, 103657088)),
        ("efficientnet_b0", (300, 300), {"width": 1.2, "depth": 1.4}, (12233232, 1827141392)),
        ("shufflenet_v2_x1_0", (224, 224), {"widths": [48, 96, 192]}, (1366792, 40476448)),
    ],
)
def test_equals_torchvision_at_other_sizes_and_widths(name, size, variables, expected):
    if expected is None:
        with pytest.raises(cnncalc.ModelError):
            cnncalc.analyze(name, input=size, set=variables)
    else:
        totals = cnncalc.analyze(name, input=size, set=variables).totals
        assert (totals.params, totals.macs) == expected
