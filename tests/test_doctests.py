"""The examples in the package's docstrings."""

import doctest
from importlib import import_module

import pytest
from helpers import ROOT

WITH_EXAMPLES = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts)
    for file in sorted((ROOT / "mmdet_aco").rglob("*.py"))
    if ">>> " in file.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_examples_print_what_they_say(module):
    failed, attempted = doctest.testmod(import_module(module))
    assert attempted
    assert not failed
