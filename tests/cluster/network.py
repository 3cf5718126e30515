"""Hosts that are network namespaces, joined by a bridge in the namespace of this process."""

import os
import subprocess
import sys

PORT = 7000
# UCX looks for its interfaces in /sys, which shows those of the namespace that mounted it.
FRESH_SYS = 'mount -t sysfs sysfs /sys && ip link set lo up && exec "$@"'


def in_a_private_network(script, *arguments):
    """The command that runs a Python script as the only process of new namespaces, which end with it."""
    unshare = ["unshare", "--net", "--mount", "--pid", "--ipc", "--fork", "--kill-child", "--mount-proc"]
    private_shm = "mount -t tmpfs tmpfs /dev/shm && " + FRESH_SYS
    return [*unshare, "sh", "-c", private_shm, "sh", sys.executable, script, *map(str, arguments)]


def ip(words, *prefix):
    subprocess.run([*prefix, "ip", *words.split()], check=True, timeout=30)


def make_bridge():
    assert os.getpid() == 1, "this must run in namespaces of its own"
    ip("link add name switch type bridge")
    ip("address add 10.0.0.1/24 dev switch")
    ip("link set switch address 02:00:00:00:00:01 up")


class Host:
    def __init__(self, number):
        self.cable, self.address = f"cable{number}", f"10.0.0.{number}:{PORT}"
        self.keeper = subprocess.Popen(
            ["unshare", "--net", "--mount", "sh", "-c", FRESH_SYS, "sh", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.keeper.stdout.readline()
        self.enter = ["nsenter", "--target", str(self.keeper.pid), "--net", "--mount"]
        ip(f"link add {self.cable} type veth peer name eth0 netns {self.keeper.pid}")
        ip(f"address add 10.0.0.{number}/24 dev eth0", *self.enter)
        ip("link set eth0 up", *self.enter)
        self.reconnect()
        self.start_worker()

    def start_worker(self):
        command = [*self.enter, "outspan", "worker", self.address, "--threads", "1"]
        self.worker = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert self.worker.stdout.readline().startswith("listening")

    def cut_off(self):
        """Its packets vanish, and nobody is told."""
        ip(f"link set {self.cable} nomaster")

    def reconnect(self):
        ip(f"link set {self.cable} master switch up")
