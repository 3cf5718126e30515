"""On a real Dask cluster, which has an environment of its own."""

import json
import os
import sys

import pytest
from sites import HERE, LOCAL, eventually, running

pytestmark = pytest.mark.usefixtures("no_leftovers")


@pytest.fixture(scope="module")
def ask():
    """Has dask_job.py do something, and returns its answer."""
    if "TEST_DASK_PYTHON" not in os.environ:
        pytest.skip(f"there is no Dask: {os.getenv('TEST_NO_DASK', 'run `./dev test cluster`')}")
    with LOCAL.start("env", os.environ["TEST_DASK_PYTHON"], HERE / "dask_job.py") as job:

        def ask(request):
            job.process.stdin.write(json.dumps(request).encode() + b"\n")
            return job.report()

        yield ask
        status, errors = job.finish()
        assert status == 0, errors


def test_importing_needs_no_dask():
    LOCAL.run(
        "env",
        sys.executable,
        "-c",
        "import sys; sys.modules.update(dask=None, distributed=None); import outspan.dask",
    )


def test_each_node_has_one_worker_for_as_long_as_the_context(ask):
    for _ in range(2):
        assert sorted(ask({"connect": {}})["hosts"]) == ["127.0.0.1", "127.0.0.2"]
        assert len(running("outspan", "worker")) == 2
        ask("close")
        assert eventually(lambda: not running("outspan"))


@pytest.mark.parametrize(
    ("options", "message"), [({"threads": "many"}, "many"), ({"workers": 2}, "Leave it out")]
)
def test_wrong_option_leaves_no_worker(ask, options, message):
    answer = ask({"connect": options})
    assert answer["error"] == "ArgumentError"
    assert message in answer["message"]


def test_worker_that_does_not_start_is_named(ask):
    ask({"device": "abacus"})
    answer = ask({"connect": {}})
    ask({"device": "cpu"})
    assert answer["error"] == "WorkerError"
    assert "on 127.0.0.1 did not start: OUTSPAN_DEVICE cannot be 'abacus'" in answer["message"]
