"""Which libraries are followed, which are known to leave a model alone, and what a paste means by a bare name."""

from __future__ import annotations

import re
import sys
from functools import cache

from cnncalc.formats.source.python.values import words

# A package → the module here whose `look_up` knows its names.
_ON_PYTORCH = words(
    "torch torchvision timm pytorch_lightning lightning segmentation_models_pytorch torchsummary torchinfo einops"
)
FRAMEWORKS = dict.fromkeys(_ON_PYTORCH, "pytorch") | dict.fromkeys(("keras", "tensorflow"), "keras")
# What these are given stays as it was, so a model may pass through an optimiser, a logger or a plot.
_HARMLESS = words(
    "numpy scipy pandas matplotlib seaborn plotly sklearn skimage cv2 PIL imageio tqdm yaml h5py joblib rich loguru "
    "IPython google wandb mlflow tensorboard tensorboardX comet_ml neptune clearml torchsummary torchsummaryX "
    "torchinfo torchstat thop ptflops fvcore torchviz torchview visualkeras netron torchmetrics torcheval torchaudio "
    "torchtext albumentations librosa onnx onnxruntime tf2onnx coremltools tensorflow_datasets ignite accelerate "
    "optuna absl fire click typer hydra omegaconf einops gym gymnasium livelossplot kagglehub requests cnncalc "
    "fastai skorch scikeras keras_tuner kerastuner shap lime captum pytorch_grad_cam torch_lr_finder hiddenlayer"
)
# Within those, the standard library and the frameworks, these may change what they are given, but for the exceptions.
_CHANGING = tuple(
    words(
        "torch.nn. torch.ao torch.quantization torch.fx torchvision.models._utils torchvision.models.feature timm. "
        "keras.layers keras.models keras.Model keras.Sequential numpy.put numpy.place numpy.copyto heapq. bisect. "
        "operator. builtins. ctypes. gc.get runpy. unittest. weakref. collections.ChainMap types.MappingProxy"
    )
)
_EXCEPTIONS = (
    *("torch.nn.init", "torch.nn.functional", "torch.nn.utils.clip", "torch.nn.utils.rnn", "torch.nn.utils.parameters"),
    *("timm.data", "timm.loss", "timm.optim", "timm.scheduler", "keras.models.save"),
)
# The words in the name of a function that only uses a model, and in that of one that may change it all the same.
_USING = words(
    "train trainer training fit eval evaluate evaluation test validate validation predict predictions infer inference "
    "plot show visualize visualise summary summarize print log count accuracy save checkpoint optimizer"
)
_ALTERING = words("prune pruning pruned quantize quantization qat fuse replace convert grow freeze unfreeze add lora")
_RENAMED = {
    r"^(tensorflow\.(compat\.v\d\.)?(python\.|contrib\.)?keras|tf_keras|keras_core|keras\.(api|src))\b": "keras",
    r"^tensorflow\.compat\.v\d\b": "tensorflow",
    r"^lightning(\.pytorch)?\b": "pytorch_lightning",
}
BARE_NAMES = {
    **{name: name for name in (*_HARMLESS, *words("torch keras math torchvision os random time copy argparse"))},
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
    **{name: f"keras.{name}" for name in words("layers ops regularizers optimizers activations initializers losses")},
    "OrderedDict": "collections.OrderedDict",
    "partial": "functools.partial",
    "summary": "torchinfo.summary",
    "plot_model": "keras.utils.plot_model",
}


@cache
def canonical(path: str) -> str:
    if path.startswith(("tensorflow.", "tf_keras", "keras_core", "keras.", "lightning")):  # patterns compile slowly
        for pattern, name in _RENAMED.items():
            path = re.sub(pattern, name, path)
    return path


def is_library(package: str) -> bool:
    return package in FRAMEWORKS or package in _HARMLESS or package in sys.stdlib_module_names


@cache
def is_harmless(path: str) -> bool:
    changes = path.startswith(_CHANGING) and not (path.startswith(_EXCEPTIONS) or path.endswith("Loss"))
    return is_library(path.partition(".")[0]) and not (changes or path.endswith((".shuffle", ".at")))


def only_uses_a_model(name: str) -> bool:
    """By its name, as `train_one_epoch` does."""
    parts = set(re.findall("[a-z]+", re.sub("(?=[A-Z])", "_", name).lower()))
    return bool(parts & _USING) and not parts & _ALTERING
