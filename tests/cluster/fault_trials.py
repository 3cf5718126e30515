"""Strikes an iterative job on three hosts with one seeded fault after another.

usage: fault_trials.py FIRST_SEED COUNT, inside network.in_a_private_network
"""

import os
import random
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from network import Host, make_bridge

import outspan

FAULTS = ["kill", "freeze", "partition", "controller"]
TIMEOUT, PATIENCE, N = 1.5, 60, 1 << 18
SOURCE = """
__global__ void step(int *out, const int *in, int *counts, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  out[i] = 3 * out[i] + (in[max(i - 1, 0)] ^ in[i] + in[min(i + 1, n - 1)]);
  atomicAdd(&counts[in[i] & 15], 1);
}"""


def connect(**options):
    """A worker that was cut off takes a while to notice that its last context has gone."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return outspan.connect(worker_timeout=TIMEOUT, **options)
        except outspan.WorkerError as error:
            if time.monotonic() > deadline or "UCX" in str(error):
                raise
            time.sleep(0.1)


def job(seed):
    """Iterates until its input ends, and prints how many workers it has left."""
    draw = random.Random(seed)
    models = list(np.random.default_rng(seed).integers(0, 1 << 20, (2, N), np.int32))
    expected = np.zeros(16, np.int64)
    with connect(device_memory="1MiB", checkpoint_interval=draw.choice([0.02, 0.2, 60])) as cu:
        step = cu.buildkernel(SOURCE, "step")(N // 256, 256)
        arrays, counts = [cu.array(model) for model in models], cu.zeros(16, np.int32)
        print("running", flush=True)
        while not select.select([sys.stdin], [], [], 0)[0]:
            step(*arrays, counts, N)
            padded = np.pad(models[1], 1, "edge")
            models[0] = 3 * models[0] + (padded[:-2] ^ models[1] + padded[2:])
            expected += np.bincount(models[1] & 15, minlength=16)
            arrays.reverse()
            models.reverse()
            place = draw.randrange(N)
            match draw.randrange(12):
                case 0:
                    np.testing.assert_array_equal(counts, expected)
                case 1:
                    np.testing.assert_array_equal(arrays[1], models[1])
                case 2:
                    arrays[1][place] = models[1][place] = place
        np.testing.assert_array_equal([array.numpy() for array in arrays], models)
        np.testing.assert_array_equal(counts, expected)
        print(sum(worker["alive"] for worker in cu.stats()["workers"]), flush=True)


def trial(seed, hosts):
    draw = random.Random(seed)
    fault, host = FAULTS[seed % len(FAULTS)], draw.choice(hosts)
    command = [sys.executable, __file__, str(seed)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as controller:
        assert controller.stdout.readline() == "running\n"
        time.sleep(draw.uniform(0, 0.4))
        if fault == "controller":
            controller.kill()
            return fault
        # It comes back before it is given up, while its work is being redone, or afterwards.
        absence = draw.choice([0.2, 0.85, 0.95, 1.05, 1.3]) * TIMEOUT
        if fault == "kill":
            host.worker.kill()
            host.worker.communicate()
            host.start_worker()
        elif fault == "freeze":
            host.worker.send_signal(signal.SIGSTOP)
            time.sleep(absence)
            host.worker.send_signal(signal.SIGCONT)
        else:
            host.cut_off()
            time.sleep(absence)
            host.reconnect()
        time.sleep(draw.uniform(0.1, 0.3))
        try:
            left = controller.communicate(timeout=PATIENCE)[0]
        finally:
            controller.kill()
    assert controller.returncode == 0, f"seed {seed}: the job failed after a {fault}"
    assert int(left) >= 2, f"seed {seed}: a sound worker was given up after a {fault}"
    assert fault != "kill" or int(left) == 2
    return f"{fault}, {left.strip()} left"


def main(first_seed, count):
    make_bridge()
    hosts = [Host(number) for number in (2, 3, 4)]
    os.environ["OUTSPAN_WORKERS"] = ",".join(host.address for host in hosts)
    for seed in range(first_seed, first_seed + count):
        print(seed, trial(seed, hosts), flush=True)
    with connect() as cu:
        assert len(cu.stats()["workers"]) == len(hosts)
    ours = {1} | {process.pid for host in hosts for process in (host.keeper, host.worker)}
    assert {int(entry.name) for entry in Path("/proc").glob("[0-9]*")} == ours
    assert os.listdir("/dev/shm") == os.listdir(os.environ["OUTSPAN_SPILL_DIR"]) == []


if __name__ == "__main__":
    (job if len(sys.argv) == 2 else main)(*map(int, sys.argv[1:]))
