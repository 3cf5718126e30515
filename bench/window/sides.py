"""The two programs. Each runs one part in processes of its own, checks its data, and gives its figures."""

import os
import subprocess
from pathlib import Path

MPI_SETTINGS = {
    "tcp": "-n 2 --mca osc pt2pt --mca btl tcp,self --mca btl_tcp_if_include lo",
    "local": "-n 2 --mca osc sm --mca btl vader,self",
    "allocate": "-n 4 --mca osc sm --mca btl vader,self",
}


def figures_of(command: list[str], variables: dict[str, str] | None = None) -> dict[str, float]:
    printed = subprocess.check_output(command, env=variables, text=True, timeout=300)
    return {name: float(figure) for name, figure in map(str.split, printed.splitlines())}


def run_outspan(part: str) -> dict[str, float]:
    return figures_of(["bench_window", part])


class OpenMpi:
    """Built with the system's compiler, as it is the system's library. All its files stay in `folder`."""

    def __init__(self, folder: Path) -> None:
        """Raises OSError or CalledProcessError if it is not installed."""
        self.program = str(folder / "mpi_side")
        self.variables = {"PATH": os.defpath, "HOME": str(folder), "TMPDIR": str(folder)}
        source = Path(__file__).with_name("mpi_side.cpp")
        command = ["/usr/bin/mpicxx.openmpi", "-std=c++20", "-O2", str(source), "-o", self.program]
        subprocess.run(command, env=self.variables, check=True)

    def run(self, part: str) -> dict[str, float]:
        common = "--allow-run-as-root --oversubscribe --mca pml ob1 --mca oob_tcp_if_include lo"
        command = ["/usr/bin/mpirun.openmpi", *common.split(), *MPI_SETTINGS[part].split()]
        return figures_of([*command, self.program, part], self.variables)
