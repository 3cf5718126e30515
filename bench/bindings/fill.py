"""Times a loop of stores beside the same on a NumPy array: outspan python fill.py N"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import polyglot

ROUNDS = 5


def loop(array: Any) -> None:
    for i in range(len(array)):
        array[i] = i


def nanoseconds(fill: Callable[[Any], None], array: Any) -> float:
    start = time.perf_counter_ns()
    fill(array)
    elapsed = time.perf_counter_ns() - start
    assert list(array) == list(range(len(array)))
    return elapsed / len(array)


count = int(sys.argv[1])
new_array = polyglot.eval(language="controller", string='DeviceArray("float")')
in_js = polyglot.eval(language="js", string="a => { for (let i = 0; i < a.length; i++) a[i] = i }")
rounds = [
    {
        "outspan": nanoseconds(loop, new_array(count)),
        "js": nanoseconds(in_js, new_array(count)),
        "peer": nanoseconds(loop, np.zeros(count, np.float32)),
    }
    for _ in range(ROUNDS)
]
print(json.dumps({name: min(times[name] for times in rounds) for name in rounds[0]}))
