"""Which libraries are followed, which are known to leave a model alone, and what a paste means by a bare name."""

from __future__ import annotations

import re
import sys
from functools import cache

# A package → the module here whose `look_up` knows its names.
FRAMEWORKS = {
    **dict.fromkeys(
        (
            "torch",
            "torchvision",
            "timm",
            "pytorch_lightning",
            "lightning",
            "segmentation_models_pytorch",
            "torchsummary",
            "torchinfo",
            "einops",
        ),
        "pytorch",
    ),
    **dict.fromkeys(("keras", "tensorflow"), "keras"),
}
# What these are given stays as it was, so a model may pass through an optimiser, a logger or a plot.
_HARMLESS = frozenset(
    [
        "numpy",
        "scipy",
        "pandas",
        "matplotlib",
        "seaborn",
        "plotly",
        "sklearn",
        "skimage",
        "cv2",
        "PIL",
        "imageio",
        "tqdm",
        "yaml",
        "h5py",
        "joblib",
        "rich",
        "loguru",
        "IPython",
        "google",
        "wandb",
        "mlflow",
        "tensorboard",
        "tensorboardX",
        "comet_ml",
        "neptune",
        "clearml",
        "torchsummary",
        "torchsummaryX",
        "torchinfo",
        "torchstat",
        "thop",
        "ptflops",
        "fvcore",
        "torchviz",
        "torchview",
        "visualkeras",
        "netron",
        "torchmetrics",
        "torcheval",
        "torchaudio",
        "torchtext",
        "albumentations",
        "librosa",
        "onnx",
        "onnxruntime",
        "tf2onnx",
        "coremltools",
        "tensorflow_datasets",
        "ignite",
        "accelerate",
        "optuna",
        "absl",
        "fire",
        "click",
        "typer",
        "hydra",
        "omegaconf",
        "einops",
        "gym",
        "gymnasium",
        "livelossplot",
        "kagglehub",
        "requests",
        "cnncalc",
    ]
)
# Within those and the frameworks, what starts so may change a model, unless it starts as one of the exceptions does.
_CHANGE_MODELS = (
    *("torch.nn.", "torch.ao", "torch.quantization", "torch.fx", "torchvision.models._utils", "timm."),
    *("torchvision.models.feature", "keras.layers", "keras.models", "keras.Model", "keras.Sequential"),
)
_EXCEPTIONS = (
    *("torch.nn.init", "torch.nn.functional", "torch.nn.utils.clip", "torch.nn.utils.rnn", "torch.nn.utils.parameters"),
    *("timm.data", "timm.loss", "timm.optim", "timm.scheduler", "keras.models.save"),
)
_RENAMED = (
    (
        r"^(?:tensorflow\.(?:compat\.v\d\.)?(?:python\.|contrib\.)?keras|tf_keras|keras_core|keras\.(?:api|src))\b",
        "keras",
    ),
    (r"^tensorflow\.compat\.v\d\b", "tensorflow"),
    (r"^lightning(?:\.pytorch)?\b", "pytorch_lightning"),
)
BARE_NAMES = {
    **{
        name: name
        for name in ("torch", "keras", "math", "torchvision", "os", "random", "time", "copy", "tqdm", "argparse")
    },
    "nn": "torch.nn",
    "F": "torch.nn.functional",
    "optim": "torch.optim",
    "init": "torch.nn.init",
    "Tensor": "torch.Tensor",
    "Variable": "torch.autograd.Variable",
    "DataLoader": "torch.utils.data.DataLoader",
    "Dataset": "torch.utils.data.Dataset",
    "transforms": "torchvision.transforms",
    "pl": "pytorch_lightning",
    "tf": "tensorflow",
    "K": "keras.backend",
    "np": "numpy",
    "pd": "pandas",
    "plt": "matplotlib.pyplot",
    **{
        name: f"keras.{name}"
        for name in ("layers", "ops", "regularizers", "optimizers", "activations", "initializers", "losses")
    },
    "OrderedDict": "collections.OrderedDict",
    "partial": "functools.partial",
    "summary": "torchinfo.summary",
    "plot_model": "keras.utils.plot_model",
}


@cache
def canonical(path: str) -> str:
    for pattern, name in (
        _RENAMED if path.startswith(("tensorflow.", "tf_keras", "keras_core", "keras.", "lightning")) else ()
    ):
        path = re.sub(pattern, name, path)
    return path


def is_library(package: str) -> bool:
    return package in FRAMEWORKS or package in _HARMLESS or package in sys.stdlib_module_names


@cache
def is_harmless(path: str) -> bool:
    changes = path.startswith(_CHANGE_MODELS) and not (path.startswith(_EXCEPTIONS) or path.endswith("Loss"))
    return is_library(path.partition(".")[0]) and not (changes or path.endswith(".shuffle"))
