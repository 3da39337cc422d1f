import os
import sys
from importlib.util import find_spec

import pytest
from helpers import cli, run

from mmdet_aco.compat import doctor


def test_this_environment_is_sound(capsys):
    code = cli("doctor")
    lines = capsys.readouterr().out.splitlines()
    faults = [line.partition(":")[0] for line in lines if line.startswith("FAULT")]
    # The stacks of `make test-conda` and `make test-onedl` do without transformers.
    assert (code, faults) == ((0, []) if find_spec("transformers") else (1, ["FAULT SAM 2.1 and DINOv2"]))
    assert any(line.startswith("ok    mmdet: 3.") for line in lines)


def test_a_broken_opencv_is_reported_with_its_fix(tmp_path):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    (tmp_path / "torch.py").write_text("import os; os._exit(139)")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    done = run(sys.executable, "-m", "mmdet_aco", "doctor", env=os.environ | {"PYTHONPATH": path})
    assert (done.returncode, done.stderr) == (1, "")
    assert "FAULT OpenCV: ImportError: libGL.so.1" in done.stdout
    assert "fix: apt-get install libgl1" in done.stdout
    assert "FAULT torch and torchvision: crashed" in done.stdout


def test_an_install_for_onnx_alone_is_sound(monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.setattr(doctor, "find_spec", lambda name: name == "onnxruntime")
    findings = doctor.diagnose()
    assert not any(finding.fix for finding in findings)
    assert findings[-1].text.startswith("ONNX Runtime, without torch")


# As torch behaves with a GPU that is older or newer than its build.
TORCH_WITHOUT_KERNELS = """
from types import SimpleNamespace
__version__ = "9.9"
cuda = SimpleNamespace(device_count=lambda: 1, get_device_name=lambda index: "GTX 1060")
def zeros(*shape): pass
def ones(*shape, device):
    raise RuntimeError("CUDA error: no kernel image is available for execution on the device\\nSearch for it")
"""


def test_a_gpu_that_torch_has_no_kernels_for_is_a_fault(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text(TORCH_WITHOUT_KERNELS)
    (tmp_path / "torchvision.py").write_text("class ops: nms = lambda *arguments: None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(doctor, "_ON_TORCH", ())
    (fault,) = (finding for finding in doctor.diagnose() if finding.fix)
    assert fault.text.startswith("GPUs: torch 9.9 cannot run on GTX 1060: CUDA error: no kernel image")
    assert "--device cpu" in fault.fix
