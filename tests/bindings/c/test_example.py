import subprocess
from pathlib import Path

EXAMPLE = Path(__file__).parents[3] / "examples/grout/increment.c"


def test_the_example_prints_one_to_a_hundred(tmp_path):
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
    subprocess.run(["cc", *flags, EXAMPLE, "-loutspan", "-o", tmp_path / "increment"], check=True)
    assert subprocess.check_output([tmp_path / "increment"], text=True).split() == [
        str(i + 1) for i in range(100)
    ]
