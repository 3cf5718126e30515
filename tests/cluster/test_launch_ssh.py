"""Over real sshd, on three machines that share neither a network stack nor a home folder."""

import signal
from pathlib import Path

import pytest
from sites import JOB, eventually, running, started_processes

pytestmark = pytest.mark.usefixtures("no_leftovers")

HOSTS = "--hosts node[1-3]"


def test_workers_listen_where_ssh_reached_them_and_keep_their_own_gpus(machines):
    command = f"env CUDA_VISIBLE_DEVICES=7 UCX_TLS=tcp outspan run {HOSTS} --device-memory 128K --"
    with machines.start(command, *JOB, "--pause") as job:
        report = job.report()
        assert report["hosts"] == ["10.77.0.11", "10.77.0.12", "10.77.0.13"]
        assert report["peak_bytes"] <= 128 << 10
        assert report["token"] not in repr(started_processes())
        variables = [one.variables for one in running("outspan", "worker")]
        assert sorted((one["CUDA_VISIBLE_DEVICES"], one["UCX_TLS"]) for one in variables) == [
            (number, "tcp") for number in "123"
        ]
        assert job.finish() == (0, "")


def test_chosen_interface_and_two_workers_on_a_host(machines):
    report = machines.report("outspan run --hosts node1,node2,node2 --interface ib0 --")
    assert report["hosts"] == ["10.88.0.11", "10.88.0.12", "10.88.0.12"]


def test_token_does_not_cross_the_carrier_in_the_clear(machines):
    Path("tap").write_text('#!/bin/sh\ntee orders | $OUTSPAN_SSH "$@" | tee reports\n')
    Path("tap").chmod(0o700)
    token = machines.run("outspan run --hosts node1 --ssh ./tap -- sh -c", 'cat "$OUTSPAN_TOKEN_FILE"').stdout
    overheard = Path("orders").read_text() + Path("reports").read_text()
    assert "10.77.0.11" in overheard
    assert token[:16] not in overheard
    assert token[:16].encode().hex() not in overheard


def test_worker_that_cannot_be_reached_is_named(machines):
    errors = machines.run("outspan run --hosts node1 --interface docker0 -- true", status=1).stderr
    assert "node1 listens on 172.17.0.1" in errors
    assert "--interface" in errors


def test_one_host_that_refuses_stops_the_start(machines):
    errors = machines.run("outspan run --hosts node1,nobody@node2 -- touch ran", status=1).stderr
    assert "worker on nobody@node2 did not start" in errors
    assert "Permission denied" in errors
    assert not Path("ran").exists()


def test_broken_connection_loses_one_worker_and_a_killed_launcher_all(machines):
    with machines.start(f"outspan run {HOSTS} --", *JOB, "--pause") as job:
        addresses = job.report()["workers"]
        next(one for one in running("ssh") if "node2" in one.words).send(signal.SIGKILL)
        assert b"on node2 is lost, as ssh was ended" in job.process.stderr.readline()
        assert eventually(lambda: len(running("outspan", "worker")) == 2)
        job.resume(addresses[::2])
        running("outspan", "run")[0].send(signal.SIGKILL)
        assert eventually(lambda: not running("outspan"))


def test_each_prefixes_whole_lines_and_goes_on_past_failures(machines):
    script = (
        'hostname; pwd; printf "%s\\n" "$1"; echo warning >&2; printf unfinished; test $(hostname) = node1'
    )
    word = "it's 100% $HOME #outspan " + "é" * 3000
    result = machines.run(
        "outspan each --hosts node[1,2,1],nobody@node3 -- sh -c", script, "sh", word, status=1
    )
    lines = result.stdout.splitlines()
    assert len(lines) == 8
    for host in ("node1", "node2"):
        expected = [f"{host}: {text}" for text in (host, Path.cwd(), word, "unfinished")]
        assert [line for line in lines if line.startswith(host)] == expected
        assert f"{host}: warning\n" in result.stderr
    assert "command on node2 exited with status 1" in result.stderr
    assert "nobody@node3 is out of reach" in result.stderr


def test_each_ends_its_commands_when_interrupted_or_no_longer_read(machines):
    with machines.start(f"outspan each {HOSTS} -- sh -c", "sleep 50 & wait") as job:
        assert eventually(lambda: len(running("sleep")) == 3)
        running("outspan", "each")[0].send(signal.SIGTERM)
        assert job.finish() == (128 + signal.SIGTERM, "")
    assert machines.run("sh -c", "outspan each --hosts node1 -- yes | head -n 1").stdout == "node1: y\n"


def test_devices_of_hosts(machines):
    result = machines.run("outspan hosts node[1,3],nobody@node2 --devices", status=1)
    assert [line.split()[:3] for line in result.stdout.splitlines()[1:]] == [
        ["node1", "1", "-"],
        ["node3", "3", "-"],
    ]
    assert "nobody@node2 does not tell its devices" in result.stderr
