"""Figures for a table, with "!" after one that misses its target."""


def at_most(value: float, target: float) -> str:
    return f"{value:>9.2f}{'!' if value > target else ' '}"


def at_least(value: float, target: float) -> str:
    return f"{value:>9.2f}{'!' if value < target else ' '}"
