import importlib
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--binding", action="append", default=[], help="one of tests/bindings/dialects")


def pytest_generate_tests(metafunc):
    if "dialect" in metafunc.fixturenames:
        modules = [
            importlib.import_module(f"dialects.{name}") for name in metafunc.config.getoption("binding")
        ]
        dialects = [dialect for module in modules for dialect in module.DIALECTS]
        metafunc.parametrize("dialect", dialects, ids=lambda dialect: dialect.name, scope="module")


def pytest_ignore_collect(collection_path: Path, config):
    """A folder here holds the tests of the binding that it is named after."""
    is_of_a_binding = collection_path.is_dir() and collection_path.parent == Path(__file__).parent
    return True if is_of_a_binding and collection_path.name not in config.getoption("binding") else None


@pytest.fixture(scope="session", autouse=True)
def private_settings(tmp_path_factory):
    """No test sees the user's options, token or cache, and every pool is poisoned."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ["WORKERS", "DEVICE_MEMORY", "HOST_MEMORY", "POLICY", "POLYGLOT_OPTIONS", "TOKEN_FILE"]:
            patch.delenv(f"OUTSPAN_{name}", raising=False)
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setenv(
            "OUTSPAN_CACHE_DIR", os.getenv("TEST_KERNEL_CACHE", str(tmp_path_factory.mktemp("kernels")))
        )
        patch.setenv("OUTSPAN_POISON", "1")
        patch.setenv("OUTSPAN_DEVICE", os.environ.get("OUTSPAN_DEVICE", "cpu"))
        yield


@contextmanager
def worker():
    with subprocess.Popen(["outspan", "worker", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.kill()


@pytest.fixture(scope="session")
def two_workers(private_settings):
    """As WorkersNetInfo lists them."""
    with worker() as first, worker() as second:
        yield f"{first}, {second}"
