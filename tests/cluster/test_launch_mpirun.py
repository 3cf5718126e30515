"""Under the real mpirun of Open MPI and of MPICH, on the machines of minissh."""

import os
import signal
from pathlib import Path

import pytest
from sites import JOB, eventually, require_programs, running

pytestmark = pytest.mark.usefixtures("no_leftovers")

OPEN_MPI = (
    "mpirun.openmpi --allow-run-as-root --oversubscribe -x PATH -x PYTHONPATH --mca plm_rsh_agent {ssh}"
    " --mca oob_tcp_if_include eth0 --mca btl_tcp_if_include eth0 --mca pml ob1 --mca btl self,tcp"
)
MPICH = "mpirun.mpich -iface eth0 -launcher ssh -launcher-exec {ssh}"


def command_for(template, program):
    require_programs(program)
    Path("ssh").write_text('#!/bin/sh\nexec ssh -F /run/minissh/ssh_config "$@"\n')
    Path("ssh").chmod(0o700)
    return template.format(ssh=Path("ssh").absolute())


@pytest.fixture
def open_mpi(no_leftovers):
    return command_for(OPEN_MPI, "mpirun.openmpi")


@pytest.fixture
def mpich(no_leftovers):
    return command_for(MPICH, "mpirun.mpich")


@pytest.mark.parametrize("flavour", ["open_mpi", "mpich"])
def test_rank_0_runs_the_command_and_each_node_has_one_worker(machines, request, flavour):
    mpirun = request.getfixturevalue(flavour)
    with machines.start(
        f"{mpirun} -n 5 -host node1:2,node2:1,node3:2 outspan run --", *JOB, "--pause"
    ) as job:
        report = job.report()
        assert [host.rpartition(".")[2] for host in report["hosts"]] == ["11", "12", "13"]
        workers = running("outspan", "worker")
        assert sorted(one.variables["CUDA_VISIBLE_DEVICES"] for one in workers) == ["1", "2", "3"]
        next(one for one in workers if one.variables["CUDA_VISIBLE_DEVICES"] == "2").send(signal.SIGKILL)
        assert not eventually(lambda: len(running("outspan", "worker")) < 2, 1)
        job.resume(report["workers"][::2])
        status, errors = job.finish()
    assert status == 0
    assert "on node2 was ended by signal 9" in errors


@pytest.mark.parametrize("ranks", [1, 2])
def test_on_one_node_the_command_has_the_cores_of_all_ranks_and_gives_the_status(machines, open_mpi, ranks):
    script = 'echo "$OUTSPAN_WORKERS" "$(nproc)" ${OMPI_COMM_WORLD_RANK-none}; exit 5'
    binding = "--use-hwthread-cpus --bind-to hwthread:overload-allowed"
    output = machines.run(f"{open_mpi} -n {ranks} {binding} outspan run -- sh -c", script, status=5).stdout
    workers, cores, rank = output.split()
    assert (workers.count("127.0.0.1:"), rank) == (1, "none")
    assert int(cores) == min(ranks, len(os.sched_getaffinity(0)))


def test_killed_mpirun_leaves_nothing(machines, open_mpi):
    with machines.start(f"{open_mpi} -n 2 -host localhost,node1 outspan run -- sleep 50"):
        assert eventually(lambda: running("sleep"))
        assert len(running("outspan", "worker")) == 2
        running("mpirun.openmpi")[0].send(signal.SIGKILL)
        assert eventually(lambda: not running("outspan") and not running("sleep"))


def test_missing_library_is_named(machines, open_mpi):
    command = f"{open_mpi} -n 2 env OUTSPAN_MPI_LIBRARY=/missing/libmpi.so outspan run -- true"
    assert "MPI library cannot be loaded: /missing/libmpi.so" in machines.run(command, status=1).stderr
