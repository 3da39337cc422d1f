"""`doctor`: what is wrong with an environment, and the command that fixes it."""

import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec

_STANDALONE = 'pip install "mmdet_aco[standalone]"'
# Distributions that write the same import name, so that only one may be installed.
_RIVALS = (("mmcv", "mmcv-lite", "onedl-mmcv"), ("mmdet", "onedl-mmdetection"), ("mmengine", "onedl-mmengine"))
# Each probe runs in a process of its own, since a broken binary can crash the one that loads it.
_PROBES = (
    (
        "OpenCV",
        "import cv2; print(cv2.__version__)",
        "apt-get install libgl1 libglib2.0-0, or pip install --force-reinstall opencv-python",
    ),
    (
        "torch and torchvision",
        "import torch, torchvision as v; v.ops.nms(torch.zeros(0, 4), torch.zeros(0), 0.5); "
        "print(torch.__version__, 'with', torch.cuda.device_count(), 'GPUs')",
        "pip install --upgrade torch torchvision",
    ),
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
    if not find_spec("mim"):
        findings.append(Finding("mim is not installed", 'pip install openmim "setuptools<81"'))
    elif not find_spec("pkg_resources"):
        findings.append(Finding("mim needs pkg_resources", 'pip install "setuptools<81"'))
    return findings


def diagnose() -> list[Finding]:
    findings = package_findings()
    for name, code, fix in _PROBES:
        probe = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
        last_line = ((probe.stderr if probe.returncode else probe.stdout).strip() or "crashed").splitlines()[-1]
        findings.append(Finding(f"{name}: {last_line}", fix if probe.returncode else ""))
    return findings
