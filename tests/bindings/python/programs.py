"""Runs programs under `outspan python`."""

import json
import os
import subprocess
import textwrap

PRELUDE = """
import json, polyglot, outspan, pytest, numpy as np
cu = polyglot.eval(language=LANGUAGE, string="CU")
def stats(): return json.loads(cu.getstats())
def kernel(body, parameters, *signature):
    start = "int i = blockIdx.x * blockDim.x + threadIdx.x;"
    return cu.buildkernel(f"__global__ void k({parameters}) {{ {start} {body} }}", "k", *signature)
def report(value): print(json.dumps(value))
"""


def start(program, *flags, language="controller", cwd=None, **variables):
    text = f"LANGUAGE = {language!r}{PRELUDE}{textwrap.dedent(program)}"
    command = ["outspan", "python", *flags, "-c", text]
    return subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, timeout=120, check=False
    )


def run(program, *flags, **settings):
    """The program's own assertions must hold. Returns what it reported."""
    outcome = start(program, *flags, **settings)
    assert outcome.returncode == 0, outcome.stderr
    return json.loads(outcome.stdout or "null")
