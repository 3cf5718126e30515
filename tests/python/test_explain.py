"""What `explain` says of each argument is what the launch then does."""

import re

import pytest
import test_indirect
import test_reductions
import test_strips

import outspan

UNITS = {"-": 0, "bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20}


def rows_of(plan):
    return {
        row[0]: row[1:] for row in (re.split(r"\s{2,}", line.strip()) for line in str(plan).splitlines()[2:])
    }


def in_bytes(cell):
    number, _, unit = cell.rpartition(" ")
    return float(number or 0) * UNITS[unit]


@pytest.mark.parametrize(
    ("make", "patterns"),
    [
        (test_strips.transposition, ["strips", "strips"]),
        (test_strips.ring, ["contiguous", "periodic"]),
        (test_reductions.histogram, ["reduction", "contiguous"]),
        (test_indirect.gather, ["contiguous", "indirect", "contiguous"]),
        (test_indirect.width_read_from_an_array, ["contiguous", "contiguous", "replicated"]),
        (test_indirect.pointer_chosen_by_an_argument, ["contiguous", "unused", "contiguous"]),
    ],
)
def test_patterns_and_bytes(make, patterns):
    case = make()
    with outspan.connect(device_memory="256KiB") as cu:
        arguments = [cu.array(value) if hasattr(value, "shape") else value for value in case.arguments]
        launcher = cu.buildkernel(case.source, "k")(case.grid, case.block)
        rows = list(rows_of(launcher.explain(*arguments)).values())[: len(patterns)]
        assert cu.stats()["launches"] == 0
        launcher(*arguments)
        arguments[0].numpy()
        stats = cu.stats()
    assert [row[0] for row in rows] == patterns
    assert all(in_bytes(row[-2]) <= 256 << 10 for row in rows)
    moved = stats["bytes_to_device"] + stats["bytes_from_device"]
    assert sum(in_bytes(row[-1]) for row in rows) == pytest.approx(moved, rel=0.03)
