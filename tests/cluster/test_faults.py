"""Workers in network namespaces of their own, which are killed, frozen and cut off.

OUTSPAN_TEST_FAULTS=100 makes a long run of 200.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from network import in_a_private_network

COUNT = int(os.environ.get("OUTSPAN_TEST_FAULTS", "4"))


def can_make_networks():
    probe = in_a_private_network(
        "-c", "from network import *; make_bridge(); ip('link add name probe type veth')"
    )
    return subprocess.run(probe, cwd=Path(__file__).parent, capture_output=True, timeout=60).returncode == 0


@pytest.mark.parametrize(("transport", "first_seed"), [("ucx", 0), ("sealed", 1000)])
def test_a_job_gives_the_exact_result_after_each_fault(transport, first_seed, tmp_path):
    if not shutil.which("ip") or not can_make_networks():
        pytest.skip("network namespaces need root and iproute2")
    settings = {"UCX_TLS": "tcp", "OUTSPAN_TRANSPORT": transport, "OUTSPAN_SPILL_DIR": str(tmp_path)}
    command = in_a_private_network(Path(__file__).with_name("fault_trials.py"), first_seed, COUNT)
    subprocess.run(command, env=os.environ | settings, timeout=120 + 15 * COUNT, check=True)
