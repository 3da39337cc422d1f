"""`mmdet-aco doctor`."""

from argparse import ArgumentParser

SUMMARY = "check the environment"
API = None


def add_arguments(parser: ArgumentParser) -> None:
    """It takes none."""


def run() -> int:
    from ..compat.doctor import diagnose

    findings = diagnose()
    for finding in findings:
        print(f"FAULT {finding.text}\n      fix: {finding.fix}" if finding.fix else f"ok    {finding.text}")
    return int(any(finding.fix for finding in findings))
