"""`outspan run` on this machine, and the mistakes that need no cluster."""

import os
import pty
import select
import signal
import stat
import sys
from pathlib import Path

import pytest
from sites import JOB, LOCAL, LONGEST, eventually, running, started_processes

pytestmark = pytest.mark.usefixtures("no_leftovers")

WAITER = ("sh", "-c", "echo ready; exec sleep 50")


def test_job_runs_on_workers_that_have_the_flags():
    report = LOCAL.report("outspan run -n 3 --device-memory 64K --")
    assert report["hosts"] == ["127.0.0.1"] * 3
    assert report["peak_bytes"] <= 64 << 10


def test_command_keeps_its_words_its_input_and_its_status():
    script = 'printf "%s|" "$@" "$OUTSPAN_WORKERS"; cat; exit 7'
    words = ["[a,b]", "", "--", "-n", "two words", "--help"]
    result = LOCAL.run("outspan run -- sh -c", script, "sh", *words, input="typed", status=7)
    *echoed, workers, typed = result.stdout.split("|")
    assert (echoed, workers.count(":"), typed, result.stderr) == (words, 1, "typed", "")


def test_command_that_a_signal_ends_has_the_shells_status():
    LOCAL.run("outspan run -- sh -c", "kill -KILL $$", status=137)


def test_workers_divide_the_machine():
    with LOCAL.start("outspan run -n 2 --", *WAITER) as job:
        job.line()
        for worker in running("outspan", "worker"):
            assert int(worker.variables["OUTSPAN_THREADS"]) <= max(os.cpu_count() // 2, 1)
            memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
            assert int(worker.variables["OUTSPAN_HOST_MEMORY"]) < memory / 3
        assert len(running("outspan", "worker")) == 2


@pytest.mark.parametrize(("visible", "shares"), [(None, {"0,2", "1,3"}), ("3,1,2", {"3,2", "1"})])
def test_workers_divide_the_gpus(monkeypatch, visible, shares):
    if "TEST_BUILD" not in os.environ:
        pytest.skip("the stand-in driver comes with `./dev test cluster`")
    monkeypatch.setenv("LD_LIBRARY_PATH", os.environ["TEST_BUILD"] + "/stand_in", prepend=":")
    monkeypatch.setenv("STAND_IN_GPUS", "4")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    with LOCAL.start("outspan run -n 2 --device cuda --", *WAITER) as job:
        job.line()
        assert {one.variables["CUDA_VISIBLE_DEVICES"] for one in running("outspan", "worker")} == shares


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_signal_goes_to_the_command_which_still_has_its_workers(number):
    script = f"""
import signal, stencil_job, time
signal.signal({int(number)}, lambda *_: (stencil_job.main(), exit(9)))
print("ready", flush=True)
for _ in range(500): time.sleep(0.1)
"""
    with LOCAL.start(
        "outspan run -- env", f"PYTHONPATH={JOB[1].parent}:{os.getenv('PYTHONPATH')}", JOB[0], "-c", script
    ) as job:
        job.line()
        job.process.send_signal(number)
        assert len(job.report()["workers"]) == 1
        assert job.finish() == (9, "")


def test_ctrl_c_reaches_the_command_once_and_no_worker():
    script = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("ready", flush=True)
signal.sigtimedwait([signal.SIGINT], 50)
print("again" if signal.sigtimedwait([signal.SIGINT], 0.5) else "once", flush=True)
input()
"""
    terminal, line = pty.openpty()

    def await_text(*texts):
        seen = b""
        while not any(text in seen for text in texts):
            assert select.select([terminal], [], [], LONGEST)[0]
            seen += os.read(terminal, 1000)
        return seen

    with LOCAL.start(
        "sh -c",
        f'exec setsid --wait --ctty "$@" <>{os.ttyname(line)} >&0',
        "sh",
        "outspan",
        "run",
        "--",
        sys.executable,
        "-c",
        script,
    ) as job:
        await_text(b"ready")
        os.write(terminal, b"\x03")
        assert b"once" in await_text(b"once", b"again")
        assert len(running("outspan", "worker")) == 1
        os.write(terminal, b"\n")
        assert job.finish() == (0, "")
    os.close(terminal)
    os.close(line)


@pytest.mark.parametrize("victims", [["run"], ["run", "agent"]])
def test_killed_launcher_leaves_nothing_though_its_workers_have_restarted(victims):
    with LOCAL.start("outspan run -n 2 --", *JOB, "--pause") as job:
        job.resume(job.report()["workers"])
        processes = [process for victim in victims for process in running("outspan", victim)]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in processes:
                process.send(number)
        assert eventually(lambda: not running("outspan") and not running(Path(JOB[0]).name))


def test_dead_worker_is_reported_and_the_job_goes_on_and_a_frozen_one_is_ended():
    with LOCAL.start("outspan run -n 2 --", *WAITER) as job:
        job.line()
        dead, frozen = running("outspan", "worker")
        frozen.send(signal.SIGSTOP)
        dead.send(signal.SIGKILL)
        assert b"on localhost was ended by signal 9" in job.process.stderr.readline()
        assert running("sleep")
        job.process.terminate()
        assert job.finish() == (128 + signal.SIGTERM, "")


def test_each_run_has_a_token_that_is_nowhere_to_be_seen():
    with LOCAL.start("outspan run -n 2 --", *JOB, "--pause") as job:
        token = job.report()["token"]
        processes = started_processes()
        assert len(token) == 64
        assert token not in repr(processes)
        files = {one.variables.get("OUTSPAN_TOKEN_FILE") for one in processes} - {None}
        assert [stat.S_IMODE(os.stat(file).st_mode) for file in files] == [0o600] * 3
        assert job.finish() == (0, "")
    assert not any(os.path.exists(file) for file in files)
    assert LOCAL.run("outspan run -- sh -c", 'cat "$OUTSPAN_TOKEN_FILE"').stdout not in ("", token)


def test_users_own_token_is_used_if_it_is_private():
    Path("token").write_text("open sesame\n")
    assert "chmod 600" in LOCAL.run("outspan run --token-file token -- true", status=1).stderr
    Path("token").chmod(0o600)
    assert LOCAL.report("outspan run --token-file token --")["token"] == "open sesame\n"


def test_hosts_of_a_list_and_of_either_variable(monkeypatch):
    assert LOCAL.run("outspan hosts a,n[08-10]-ib").stdout == "a\nn08-ib\nn09-ib\nn10-ib\n"
    monkeypatch.setenv("SLURM_NODELIST", "old[1-2]")
    assert LOCAL.run("outspan hosts").stdout == "old1\nold2\n"
    monkeypatch.setenv("SLURM_JOB_NODELIST", "new[1-")
    assert "SLURM_JOB_NODELIST: 'new[1-' is not" in LOCAL.run("outspan hosts", status=2).stderr


def fake_ssh(body):
    Path("fake-ssh").write_text(f"#!/bin/sh\n{body}\n")
    Path("fake-ssh").chmod(0o700)
    return "--ssh ./fake-ssh"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("echo 'no way in' >&2; exit 255", "ssh exited with status 255"),
        ("echo 'no way in' >&2; exec sleep 50", "did not answer within the --start-timeout of 1 s"),
    ],
)
def test_host_that_does_not_answer_is_named_with_the_words_of_ssh(body, message):
    command = f"outspan run --hosts far {fake_ssh(body)} --start-timeout 1 -- touch ran"
    errors = LOCAL.run(command, status=1).stderr
    assert all(part in errors for part in ("worker on far did not start", message, "no way in"))
    assert not Path("ran").exists()


def test_other_version_on_a_host_is_refused():
    ssh = fake_ssh("echo 'Welcome! #outspan far .h 0.0.1'; exec cat >/dev/null")
    assert (
        "far runs Outspan 0.0.1, but" in LOCAL.run(f"outspan run --hosts far {ssh} -- true", status=1).stderr
    )


def test_signal_ends_a_start_that_hangs():
    with LOCAL.start(f"outspan run --hosts far {fake_ssh('exec sleep 50')} -- touch ran") as job:
        assert eventually(lambda: running("sleep"))
        job.process.terminate()
        assert job.finish() == (128 + signal.SIGTERM, "")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("run", 2, "must follow '--'"),
        ("run python job.py", 2, "must follow '--'"),
        ("run --colour red -- true", 2, "no option --colour"),
        ("run -n 0 -- true", 2, "range"),
        ("run -n 2 --hosts a -- true", 2, "excludes"),
        ("run --device-memory lots -- true", 2, "512MiB"),
        ("run --hosts n[3-1] -- true", 2, "backwards"),
        ("run --hosts=-oProxyCommand -- true", 2, "starts with '-'"),
        ("run --hosts n[1-5000] --ssh false -- true", 2, "too many for ssh"),
        ("run -- no-such-program", 1, "Cannot start no-such-program"),
        ("run --spill-dir missing -- true", 1, "localhost did not start: spill_dir cannot be 'missing'"),
        ("run --interface missing0 -- true", 1, "no address on missing0"),
        ("each -- true", 2, "not in a Slurm allocation"),
        ("hosts", 2, "not in a Slurm allocation"),
        ("hosts n[0-99999][0-99999]", 2, "more than 65536"),
    ],
)
def test_mistakes(arguments, status, message):
    assert message in LOCAL.run(f"outspan {arguments}", status=status).stderr


@pytest.mark.parametrize("command", ["run", "each", "hosts"])
def test_help(command):
    assert "--start-timeout" in LOCAL.run(f"outspan {command} --help").stdout
