import os
import secrets

import pytest
import sites

KEPT_SETTINGS = {"OUTSPAN_NVRTC", "OUTSPAN_CPU", "OUTSPAN_UCX"}
OWN_PREFIXES = ("OUTSPAN_", "SLURM_", "SRUN_", "SBATCH_", "SALLOC_", "OMPI_", "PMI", "MPI_LOCAL")


@pytest.fixture(scope="session", autouse=True)
def private_settings(tmp_path_factory):
    """No test sees the user's options, token, cache or batch job, and every pool is poisoned.

    TEST_MARK tells the processes that this session has started from all others.
    """
    with pytest.MonkeyPatch.context() as patch:
        for name in {name for name in os.environ if name.startswith(OWN_PREFIXES)} - KEPT_SETTINGS:
            patch.delenv(name)
        patch.setenv(
            "OUTSPAN_CACHE_DIR", os.getenv("TEST_KERNEL_CACHE", str(tmp_path_factory.mktemp("kernels")))
        )
        patch.setenv("OUTSPAN_DEVICE", "cpu")
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setenv("OUTSPAN_POISON", "1")
        patch.setenv("TEST_MARK", secrets.token_hex(8))
        yield


@pytest.fixture
def no_leftovers(tmp_path, monkeypatch):
    """The test runs in a folder of its own, and fails if a process of Outspan's outlives it."""
    monkeypatch.chdir(tmp_path)
    yield
    sites.require_all_ended()


@pytest.fixture(scope="session")
def machines():
    """See minissh."""
    sites.require_programs("sshd", "ssh", "ip")
    with sites.private_cluster("minissh", "OUTSPAN_SSH") as site:
        yield site
