"""These tests describe machines of their own to the stand-in driver: see tests/driver/machine.hpp."""

import os

import pytest


class Machine:
    def __init__(self, folder, monkeypatch):
        self._log, self._taken, self._monkeypatch = folder / "log", folder / "taken", monkeypatch
        self._log.touch()
        self.has(log=self._log, taken=self._taken, gpus=1)

    def has(self, **settings):
        for name, value in settings.items():
            self._monkeypatch.setenv(f"STAND_IN_{name.upper()}", str(value))

    def let_another_program_hold(self, size):
        self._taken.write_text(str(size))

    def did(self, action):
        """The details of each time that the driver was asked for it."""
        lines = [line.split() for line in self._log.read_text().splitlines()]
        return [dict(word.partition("=")[::2] for word in words[1:]) for words in lines if words[0] == action]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    if "STAND_IN_PTXAS" not in os.environ:
        pytest.skip("the driver is a real one")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return Machine(tmp_path, monkeypatch)
