import os
import sys
from importlib.util import find_spec

from helpers import cli, run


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
