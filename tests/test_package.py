"""What `import mmdet_aco` gives."""

import inspect
import re
import shutil
import sys
from zipfile import ZipFile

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


def test_a_checkout_without_symlinks_builds_a_wheel_with_all_that_mim_needs(tmp_path):
    pytest.importorskip("setuptools", "77")
    checkout = tmp_path / "checkout"
    for folder in ("mmdet_aco", "configs", "tools"):
        shutil.copytree(ROOT / folder, checkout / folder, ignore=shutil.ignore_patterns(".mim", "__pycache__"))
    for name in ("pyproject.toml", "setup.py", "MANIFEST.in", "README.md", "LICENSE", "model-index.yml"):
        shutil.copy(ROOT / name, checkout)
    (checkout / "mmdet_aco/.mim").mkdir()
    for name in ("configs", "tools", "model-index.yml"):  # What git writes with core.symlinks=false.
        (checkout / "mmdet_aco/.mim" / name).write_text(f"../../{name}")
    done = run(sys.executable, "-c", "from setuptools.build_meta import *; build_wheel('dist')", cwd=checkout)
    assert done.returncode == 0, done.stderr
    wanted = [*ROOT.glob("configs/**/*.py"), *ROOT.glob("tools/*.py"), ROOT / "model-index.yml"]
    with ZipFile(next(checkout.glob("dist/*.whl"))) as wheel:
        for file in wanted:
            assert wheel.read(f"mmdet_aco/.mim/{file.relative_to(ROOT).as_posix()}") == file.read_bytes()
        service = {file.relative_to(ROOT).as_posix() for file in ROOT.glob("mmdet_aco/service/**/*.*")}
        assert {name for name in service if "__pycache__" not in name} <= set(wheel.namelist())


def test_mim_search_lists_every_papers_config_and_no_figure():
    from mim.commands.search import convert2df
    from modelindex import load

    table = convert2df(load(str(ROOT / "mmdet_aco/.mim/model-index.yml")))
    papers = {f"configs/{file.name}" for file in ROOT.glob("configs/*.py") if not file.name.startswith("fit_")}
    assert set(table["config"]) == papers
    assert set(table.columns) == {"architecture", "config", "model", "paper", "readme", "training_data"}
