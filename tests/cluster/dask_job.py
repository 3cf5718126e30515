"""Starts a Dask cluster of two nodes on loopback, and for each line that it reads does that with it."""

import json
import logging
import os
import sys

from distributed import Client, Nanny, Scheduler, SpecCluster
from stencil_job import SMALL_DEVICE, run_stencil

import outspan.dask

HOSTS = ["127.0.0.1", "127.0.0.1", "127.0.0.2"]


def say(answer):
    print(json.dumps(answer), flush=True)


def set_device(value):
    os.environ["OUTSPAN_DEVICE"] = value


def try_to_connect(client, **options):
    try:
        return outspan.dask.connect(client, **options)
    except outspan.Error as error:
        say({"error": type(error).__name__, "message": str(error)})


def main():
    quiet = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    scheduler = {"cls": Scheduler, "options": {"host": "127.0.0.1", **quiet}}
    workers = {
        index: {"cls": Nanny, "options": {"host": host, "nthreads": 1, **quiet}}
        for index, host in enumerate(HOSTS)
    }
    with SpecCluster(workers, scheduler, silence_logs=logging.WARNING) as cluster, Client(cluster) as client:
        client.wait_for_workers(len(HOSTS))
        for line in sys.stdin:
            match json.loads(line):
                case {"connect": options}:
                    if cu := try_to_connect(client, device_memory=SMALL_DEVICE, **options):
                        say(run_stencil(cu))
                case {"device": value}:
                    client.run(set_device, value)
                    say({})
                case "close":
                    cu.close()
                    say({})


if __name__ == "__main__":
    main()
