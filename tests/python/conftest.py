import os
import subprocess

import pytest
from kernels import DEVICE, ON_GPU

import outspan

collect_ignore = [] if ON_GPU else ["gpu", "stand_in"]

KEPT_SETTINGS = {"OUTSPAN_NVRTC", "OUTSPAN_CPU", "OUTSPAN_UCX"}


@pytest.fixture(scope="session", autouse=True)
def private_settings(tmp_path_factory):
    """No test sees the user's options, token or cache, and every pool is poisoned."""
    with pytest.MonkeyPatch.context() as patch:
        for name in {name for name in os.environ if name.startswith("OUTSPAN_")} - KEPT_SETTINGS:
            patch.delenv(name)
        patch.setenv(
            "OUTSPAN_CACHE_DIR", os.getenv("TEST_KERNEL_CACHE", str(tmp_path_factory.mktemp("kernels")))
        )
        patch.setenv("OUTSPAN_DEVICE", DEVICE)
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setenv("OUTSPAN_POISON", "1")
        yield


@pytest.fixture
def cu():
    with outspan.connect() as context:
        yield context


@pytest.fixture(
    params=[{}, {"device_memory": "64KiB"}, {"workers": 2, "device_memory": "64KiB"}],
    ids=["whole", "capped", "two-workers"],
)
def any_cu(request):
    with outspan.connect(**request.param) as context:
        yield context


@pytest.fixture
def start_worker():
    """Starts `outspan worker` on loopback. Its address is the process's `address`."""
    processes = []

    def start(*flags):
        process = subprocess.Popen(["outspan", "worker", "0", *flags], stdout=subprocess.PIPE, text=True)
        processes.append(process)
        line = process.stdout.readline()
        assert line.startswith("listening on 127.0.0.1:")
        process.address = line.split()[-1]
        return process

    yield start
    for process in processes:
        process.kill()
        process.communicate()
