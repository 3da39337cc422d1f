"""`doctor`: what is wrong with an environment, and the command that fixes it."""

import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec

from .no_requests import no_requests

_STANDALONE = 'pip install "mmdet_aco[standalone]"'
# Distributions that write the same import name, so that only one may be installed.
_RIVALS = (("mmcv", "mmcv-lite", "onedl-mmcv"), ("mmdet", "onedl-mmdetection"), ("mmengine", "onedl-mmengine"))
# Each probe runs in a process of its own, since a broken binary can crash the one that loads it.
_OPENCV = (
    "OpenCV",
    "import cv2; print(cv2.__version__)",
    "apt-get install libgl1 libglib2.0-0, or pip install --force-reinstall opencv-python",
)
_ONNX = (
    "ONNX Runtime, without torch, for exported models alone",
    "import onnxruntime; print(onnxruntime.__version__)",
    "pip install --force-reinstall onnxruntime",
)
# torch counts a GPU that its build has no kernels for, so one is run on each.
_ON_EACH_GPU = """
import torch, torchvision
names = []
for index in range(torch.cuda.device_count()):
    names.append(torch.cuda.get_device_name(index))
    try:
        boxes = torch.ones(2, 4, device=f"cuda:{index}").cumsum(1)
        torchvision.ops.nms(boxes, boxes[:, 0], 0.5).tolist()
    except RuntimeError as error:
        raise SystemExit(f"torch {torch.__version__} cannot run on {names[-1]}: {str(error).splitlines()[0]}")
print(", ".join(names))
"""
_GPUS = (
    "GPUs",
    _ON_EACH_GPU,
    "install a torch and torchvision that were built for this GPU (pytorch.org/get-started), or give --device cpu",
)
_TORCH = (
    "torch and torchvision",
    "import torch, torchvision as v; v.ops.nms(torch.zeros(0, 4), torch.zeros(0), 0.5); "
    "print(torch.__version__, 'with', torch.cuda.device_count(), 'GPUs')",
    "pip install --upgrade torch torchvision",
)
_ON_TORCH = (
    (
        "mmdet",
        "import mmdet_aco, mmdet, mmcv._ext as kernels, sys; print(mmdet.__version__, 'with', "
        "'torchvision stand-ins' if 'stand_in' in vars(kernels) else 'compiled kernels')",
        _STANDALONE,
    ),
    (
        "SAM 2.1 and DINOv2",
        "import transformers as t; t.Sam2Model, t.Dinov2Model; print('transformers', t.__version__)",
        'pip install "mmdet_aco[pretrained]"',
    ),
)


@dataclass(frozen=True)
class Finding:
    text: str
    fix: str = ""


def _installed(*names: str) -> dict[str, str]:
    return {name: found.version for name in names for found in metadata.distributions(name=name)}


def package_findings() -> list[Finding]:
    findings = []
    for rivals in _RIVALS:
        if len(found := _installed(*rivals)) > 1:
            fix = f"pip uninstall -y {' '.join(found)}, then install one of them"
            findings.append(Finding(f"{' and '.join(found)} overwrite each other", fix))
    if len(set((found := _installed("opencv-python", "opencv-python-headless")).values())) > 1:
        fix = "pip install --force-reinstall --no-deps " + " ".join(
            f"{name}=={found['opencv-python']}" for name in found
        )
        findings.append(Finding("opencv-python and opencv-python-headless differ in version, and both write cv2", fix))
    return findings


def _mim_findings() -> list[Finding]:
    if not find_spec("mim"):
        return [Finding("mim is not installed", 'pip install openmim "setuptools<81"')]
    return [] if find_spec("pkg_resources") else [Finding("mim needs pkg_resources", 'pip install "setuptools<81"')]


@no_requests()
def _probe(name: str, code: str, fix: str) -> Finding:
    probe = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    last_line = ((probe.stderr if probe.returncode else probe.stdout).strip() or "crashed").splitlines()[-1]
    return Finding(f"{name}: {last_line}", fix if probe.returncode else "")


def diagnose() -> list[Finding]:
    findings = [*package_findings(), _probe(*_OPENCV)]
    if find_spec("onnxruntime") and not find_spec("torch"):
        return [*findings, _probe(*_ONNX)]
    findings += [*_mim_findings(), torch := _probe(*_TORCH)]
    if not torch.fix and not torch.text.endswith("with 0 GPUs"):
        findings.append(_probe(*_GPUS))
    return findings + [_probe(*probe) for probe in _ON_TORCH]
