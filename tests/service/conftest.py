import os
import shutil
import subprocess
import tempfile
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import pytest

# The environments of the other mmdet stacks have neither extra.
collect_ignore_glob = [] if find_spec("fastapi") and find_spec("onnxruntime") else ["test_*.py"]


@pytest.fixture(scope="session")
def grid(tmp_path_factory):
    from service.grid_shop import write_shop

    write_shop(folder := tmp_path_factory.mktemp("grid"))
    return folder


@pytest.fixture
def start(grid, tmp_path, monkeypatch):
    """Starts a service. Starting one with the same ``data`` stops the one before, as a restart does."""
    from service.running import Service

    for variable in ("MMDET_ACO_TOKEN", "MMDET_ACO_CASHIER_TOKEN"):
        monkeypatch.delenv(variable, raising=False)
    started = {}

    def start(data="data", model=grid / "model", **options):
        if data in started:
            started.pop(data).stop()
        started[data] = Service(model, tmp_path / data, **{"prices": grid / "prices.csv"} | options)
        return started[data]

    yield start
    for service in started.values():
        service.stop()


@pytest.fixture
def service(start):
    return start()


@pytest.fixture(scope="module")
def shared(grid, tmp_path_factory):
    """One service for the tests of a module that depend on nothing that others store."""
    from service.running import Service

    service = Service(grid / "model", tmp_path_factory.mktemp("shared"), prices=grid / "prices.csv")
    yield service
    service.stop()


class Postgres:
    """A server of the tests' own, which listens on a socket in its folder and on no port."""

    def __init__(self, programs, folder):
        self.programs, self.folder, self._names = programs, folder, count()
        self.user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self.user:
            shutil.chown(folder, self.user)
        self._run("initdb", "--username=till", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync", "data")

    def _run(self, program, *arguments):
        command = [self.programs / program, *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, timeout=120)

    def start(self):
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-F -h '' -k {self.folder} -p 5432")

    def stop(self):
        self._run("pg_ctl", "stop", "-D", "data", "-m", "fast")

    def new_database(self):
        """The URL of an empty schema, which costs less than a database."""
        import psycopg

        name, url = f"chain{next(self._names)}", f"postgresql://till@/postgres?host={self.folder}&port=5432"
        with psycopg.connect(url) as connection:
            connection.execute(f"create schema {name}")
        return f"{url}&options=-csearch_path%3D{name}"


@pytest.fixture(scope="session")
def postgres():
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    if not found:
        pytest.skip("needs PostgreSQL's server, which .ci/run installs")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(found[0]).resolve().parent, folder)
        server.start()
        yield server
        server.stop()


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """A value for ``--database``."""
    return request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
