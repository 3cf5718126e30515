"""Runs the table of cases in each dialect: as GrCUDA on this machine, and as GrOUT on two workers."""

import subprocess

import pytest
from cases import CASES, POINTS
from script import NotForThisDialectError, Script, observation


def written(dialect, language):
    scripts = {}
    for name, case in CASES.items():
        script = Script(dialect, language)
        try:
            case(script)
        except NotForThisDialectError:
            continue
        scripts[name] = script
    return scripts


def program(dialect, scripts):
    cases = [
        dialect.write("case", name=name, body="\n".join(dialect.indent + line for line in script.statements))
        for name, script in scripts.items()
    ]
    return dialect.source("\n\n".join(cases), "\n".join(dialect.write("run", name=name) for name in scripts))


@pytest.mark.parametrize("language", ["grcuda", "controller"])
def test_every_case_gives_what_the_table_says(dialect, language, two_workers, tmp_path):
    remote = {"controller.WorkersNetInfo": two_workers, "controller.WorkerSelectionPolicy": "round-robin"}
    scripts = written(dialect, language)
    file = tmp_path / dialect.file
    file.write_text(program(dialect, scripts))
    command = dialect.command(file, remote if language == "controller" else {})
    run = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, timeout=280, check=False)
    seen = {}
    for line in run.stdout.splitlines():
        if line.startswith("case "):
            observations = seen[line.removeprefix("case ")] = []
        else:
            observations.append(observation(line))
    for name, script in scripts.items():
        assert script.expected == seen.get(name), name
        assert [type(value) is bool for value in script.expected] == [
            type(value) is bool for value in seen[name]
        ]
    assert run.returncode == 0


def test_the_table_has_every_point():
    assert {point for case in CASES.values() for point in case.points} == set(POINTS)
