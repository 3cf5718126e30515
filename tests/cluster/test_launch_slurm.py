"""Under a real Slurm of four nodes."""

import os
import random
import re
import signal
from pathlib import Path

import pytest
from sites import HERE, JOB, LOCAL, eventually, private_cluster, require_programs, running

pytestmark = pytest.mark.usefixtures("no_leftovers")

NODES = ["gnode10", "gnode20", "gnode25", "gnode37"]
JOB_OF_ALL = "salloc --quiet --nodes 4"


@pytest.fixture(scope="module")
def slurm():
    require_programs("slurmctld", "slurmd", "srun", "munged", "ip")
    with private_cluster("minislurm", "SLURM_CONF") as site:
        yield site


def by_node(command):
    return {one.variables["SLURMD_NODENAME"]: one for one in running("outspan", command)}


def random_list(chance):
    def numbers():
        low = chance.choice([0, 7, 95, 998]) + chance.randrange(4)
        first = str(low).zfill(chance.randrange(5))
        return chance.choice([first, f"{first}-{str(low + chance.randrange(5)).zfill(len(first))}"])

    def pattern():
        texts = [chance.choice(["n", "gnode", "r1-n", "a.b", "x_0"]) for _ in range(chance.randint(1, 2))]
        if chance.random() < 0.2:
            return "".join(texts)
        return "".join(
            f"{text}[{','.join(numbers() for _ in range(chance.randint(1, 3)))}]" for text in texts
        )

    return ",".join(pattern() for _ in range(chance.randint(1, 12)))


def test_host_lists_agree_with_scontrol(slurm):
    for seed in range(int(os.getenv("OUTSPAN_TEST_SEEDS", "60"))):
        hosts = random_list(random.Random(seed))
        theirs = slurm.run("scontrol show hostnames", hosts).stdout
        assert LOCAL.run("outspan hosts", hosts).stdout == theirs, hosts


def test_example_batch_script(slurm):
    root = HERE.parents[1]
    slurm.run("sbatch --chdir", root, "--output", Path("log").absolute(), root / "examples/scale.sbatch")
    assert eventually(lambda: not slurm.run("squeue --noheader").stdout, 60)
    log = Path("log").read_text()
    assert re.findall(r"(?m)^(gnode\d+) +0 +(\d) +\S.* 2 GiB$", log) == list(zip(NODES, "0123", strict=True))
    assert re.search(r"on 4 workers(?s:.*)x\[999999\] = 3, after \d+ pieces\n$", log), log


def test_one_worker_on_each_node_has_all_that_the_job_has_there(slurm):
    shape = "--ntasks-per-node 2 --cpus-per-task 1 --gpus-per-task 1 --mem-per-cpu 512M"
    with slurm.start(f"{JOB_OF_ALL} {shape} outspan run --", *JOB, "--pause") as job:
        report = job.report()
        workers = by_node("worker")
        assert (sorted(workers), len(report["workers"])) == (NODES, 4)
        for worker in workers.values():
            assert worker.variables["CUDA_VISIBLE_DEVICES"] == "0,1"
            assert worker.variables["SLURM_CPUS_ON_NODE"] == "2"
            assert int(worker.variables["OUTSPAN_THREADS"]) <= 2
            assert 128 << 20 < int(worker.variables["OUTSPAN_HOST_MEMORY"]) < 1 << 30
        assert job.finish() == (0, "")


def test_each_node_has_its_own_gpus(slurm):
    with slurm.start(
        "salloc --quiet --nodelist gnode20 --gres gpu:1 sh -c", "echo holding; exec cat"
    ) as other:
        other.line()
        table = slurm.run(
            f"{JOB_OF_ALL} --gres gpu:1 env CUDA_VISIBLE_DEVICES=7 outspan hosts --devices"
        ).stdout
        other.finish()
    rows = [line.split()[:2] for line in table.splitlines()]
    assert rows == [["host", "CUDA_VISIBLE_DEVICES"], *map(list, zip(NODES, "0100", strict=True))]


def test_each_hosts_and_doctor_and_the_commands_own_steps(slurm):
    script = """
        outspan hosts
        outspan each --hosts 'gnode[37,20]' -- printenv SLURMD_NODENAME | sort
        outspan doctor | grep Slurm
        outspan run -- srun --overlap echo step
        outspan each -- sh -c 'test $SLURMD_NODENAME != gnode25'
    """
    result = slurm.run(f"{JOB_OF_ALL} sh -c", script, status=1)
    lines = result.stdout.splitlines()
    assert lines[:6] + lines[7:] == [*NODES, "gnode20: gnode20", "gnode37: gnode37", *["step"] * 4]
    assert re.search(r"job \d+ on gnode\[10,20,25,37\]: 4 nodes, 4 tasks, 4 CPUs", lines[6])
    assert result.stderr == "outspan: the command on gnode25 exited with status 1.\n"


def test_under_srun_the_command_runs_once(slurm):
    assert len(slurm.report("srun --quiet --nodes 3 --ntasks 6 outspan run --")["workers"]) == 3


def test_warning_signal_and_dead_workers_leave_the_others_serving(slurm):
    with slurm.start(
        f"{JOB_OF_ALL} env SLURM_KILL_BAD_EXIT=1 SLURM_WAIT=1 outspan run --", *JOB, "--pause"
    ) as job:
        addresses = job.report()["workers"]
        workers = by_node("worker")
        slurm.run("scancel --signal USR1", workers["gnode10"].variables["SLURM_JOB_ID"])
        workers["gnode20"].send(signal.SIGKILL)
        by_node("agent")["gnode37"].send(signal.SIGKILL)
        assert not eventually(lambda: "gnode10" not in by_node("agent"), 2)
        job.resume(addresses[::2])
        status, errors = job.finish()
    assert status == 0
    assert f"{addresses[1]} on gnode20 was ended by signal 9" in errors
    assert f"{addresses[3]} on gnode37 is lost" in errors


def test_failed_node_leaves_the_others_serving(slurm):
    with slurm.start(f"{JOB_OF_ALL} --no-kill outspan run --", *JOB, "--pause") as job:
        addresses = job.report()["workers"]
        slurm.run("scontrol update NodeName=gnode37 State=DOWN Reason=test")
        assert not eventually(lambda: "gnode10" not in by_node("agent"), 1)
        job.resume(addresses[:3])
        assert job.finish()[0] == 0
    slurm.run("scontrol update NodeName=gnode37 State=RESUME")


@pytest.mark.parametrize("ending", ["scancel", "kill"])
def test_nothing_outlives_scancel_or_a_killed_launcher(slurm, ending):
    # After a kill the job goes on, so it is not Slurm that cleans up.
    slurm.run(
        "sbatch --nodes 3 --output log --wrap", "outspan run -- sleep 50; exec timeout 50 tail -f /dev/null"
    )
    assert eventually(lambda: running("sleep", "50"))
    (launcher,) = running("outspan", "run")
    job = launcher.variables["SLURM_JOB_ID"]
    assert len(by_node("worker")) == 3
    if ending == "kill":
        launcher.send(signal.SIGKILL)
    else:
        slurm.run("scancel", job)
    assert eventually(lambda: not running("outspan") and not running("srun") and not running("sleep", "50"))
    assert bool(running("tail")) == (ending == "kill")
    slurm.run("scancel --quiet", job)


def test_refusal_of_srun_is_quoted(slurm):
    command = "salloc --quiet --nodelist gnode10 env SLURM_JOB_NODELIST=gnode[10,20] outspan run -- true"
    assert re.search(r"(?s)did not start: srun exited.*srun: error", slurm.run(command, status=1).stderr)
