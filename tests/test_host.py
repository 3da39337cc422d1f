"""A program that imports the package and reads a photo keeps its own settings."""

import json
import os
import platform
import shutil
import sys

import pytest
from helpers import ROOT, run


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    shutil.unpack_archive(ROOT / "tests/stored/v1.tar.xz", folder)
    # Other tests run commands in this process, whose variables would hide the same ones being set again.
    env = {name: os.environ[name] for name in ("PATH", "HOME", "PYTHONPATH") if name in os.environ}
    done = run(sys.executable, ROOT / "tests/host_program.py", folder / "model", folder / "photos/0.jpg", env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def changed(before, after):
    return {name for name in before if before[name] != after[name]}


def test_importing_and_reading_a_photo_changes_no_setting(settings):
    before, after, _ = settings
    assert changed(before, after) == set()


def test_the_same_probes_see_the_command_lines_settings(settings):
    before, _, as_command = settings
    expected = {"environment", "collector", "opencv", "pillow"}
    if platform.libc_ver()[0] == "glibc":
        expected.add("allocator")
    assert changed(before, as_command) == expected
