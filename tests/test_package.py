"""What `import mmdet_aco` gives."""

import inspect
import re
import sys

import pytest
from helpers import ROOT, run

import mmdet_aco


def test_public_names_are_listed_and_resolve():
    assert {"Till", "fit", "InputError"} <= set(mmdet_aco.__all__)
    assert [name for name in dir(mmdet_aco) if not name.startswith("_")] == sorted(mmdet_aco.__all__)
    for name in mmdet_aco.__all__:
        assert getattr(mmdet_aco, name).__name__.rpartition(".")[2] == name


def test_a_type_checker_sees_each_name_and_no_other(tmp_path):
    pytest.importorskip("mypy")
    lines = ["import mmdet_aco", "mmdet_aco.Til", "mmdet_aco.Till(model=3)"]
    lines += [f"reveal_type(mmdet_aco.{name})" for name in mmdet_aco.__all__]
    # Without site-packages, mypy is spared reading torch.
    options = ["--no-site-packages", "--follow-imports=silent", "--no-implicit-reexport", "--cache-dir", tmp_path]
    report = run(sys.executable, "-m", "mypy", "--config-file=", *options, "-c", "\n".join(lines), cwd=ROOT).stdout
    assert re.findall(r"<string>:(\d+): error", report) == ["2", "3"], report
    assert report.count("Revealed type is") == len(mmdet_aco.__all__)
    assert 'Revealed type is "Any"' not in report


@pytest.mark.parametrize("absent", ["mmdet", "mmcv"])
def test_it_imports_beside_mmengine_alone(absent):
    script = f"import sys, mmengine; sys.modules['{absent}'] = None; from mmdet_aco import evaluate"
    done = run(sys.executable, "-c", script)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", [name for name in mmdet_aco.__all__ if name not in ("ops", "InputError", "Receipt")])
def test_the_manual_gives_each_calls_arguments(name):
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    (signature,) = re.findall(rf"^{name}\(((?s:.*?))\)(?: -> .*)?$", page, re.M)
    documented = re.findall(r"(?:^|,)\s*([a-z_]+)(?==|,|$)", signature)
    assert documented == list(inspect.signature(getattr(mmdet_aco, name)).parameters)
