import logging

import pytest


class Collector(logging.Handler):
    def __init__(self):
        super().__init__()
        self.records, self.warnings = [], []

    def emit(self, record):
        self.records.append(record)
        if record.levelno >= logging.WARNING:
            self.warnings.append(record.getMessage())


@pytest.fixture
def collector():
    """Unlike caplog, it still hears the package after the CLI has stopped its log from propagating."""
    log, handler = logging.getLogger("mmdet_aco.io"), Collector()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    yield handler
    log.removeHandler(handler)
    log.setLevel(logging.NOTSET)


@pytest.fixture
def logged(collector):
    return collector.records


@pytest.fixture
def warned(collector):
    return collector.warnings
