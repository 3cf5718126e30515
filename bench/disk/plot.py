"""Draws the curve as SVG, in colours that can be read on light and on dark pages."""

import math

Lines = dict[str, dict[float, float]]

WIDTH, HEIGHT = 380, 290
LEFT, RIGHT, TOP, BOTTOM = 48, 360, 56, 244
INK = "#7b838c"
STYLES = {
    "waited": 'stroke="#2f81f7"',
    "queued": 'stroke="#1a9e6c"',
    "mapped file": 'stroke="#d9730d" stroke-dasharray="5 4"',
}


def text(x: float, y: float, words: str, anchor: str = "middle", weight: str = "normal") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-weight="{weight}">{words}</text>'


def panel(cap: str, lines: Lines) -> list[str]:
    """The ratios are on a logarithmic axis, and the times on one that starts at zero."""
    ratios = sorted({ratio for line in lines.values() for ratio in line})
    most = max(time for line in lines.values() for time in line.values() if math.isfinite(time))
    unit = 10.0 ** math.floor(math.log10(most / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if 5 * unit * factor >= most)
    steps = math.ceil(most / step)

    def x(ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * math.log(ratio / ratios[0]) / (math.log(ratios[-1] / ratios[0]) or 1)

    def y(time: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * time / (steps * step)

    parts = [
        text(LEFT, 16, f"Beyond {cap}: ns a byte and sweep", "start", "bold"),
        text((LEFT + RIGHT) / 2, BOTTOM + 38, f"data ÷ {cap}"),
        *(text(x(ratio), BOTTOM + 18, f"{ratio:g}") for ratio in ratios),
    ]
    for time in (i * step for i in range(steps + 1)):
        parts.append(f'<path d="M{LEFT} {y(time):.0f}H{RIGHT}" stroke="{INK}" opacity="0.3"/>')
        parts.append(text(LEFT - 8, y(time) + 4, f"{time:g}", "end"))
    for i, (name, line) in enumerate(lines.items()):
        points = [f"{x(ratio):.1f} {y(time):.1f}" for ratio, time in line.items() if math.isfinite(time)]
        key = LEFT + 92 * i
        path = f"M{key} 34h22" + ("M" + "L".join(points) if points else "")
        parts.append(f'<path d="{path}" fill="none" stroke-width="2" {STYLES[name]}/>')
        parts.append(text(key + 28, 38, name, "start"))
    return parts


def draw(panels: dict[str, Lines]) -> str:
    width = WIDTH * len(panels)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{HEIGHT}" '
        f'viewBox="0 0 {width} {HEIGHT}" font-family="sans-serif" font-size="12" fill="{INK}">',
        "<title>Time for each byte against the size of the data</title>",
    ]
    for i, (cap, lines) in enumerate(panels.items()):
        parts += [f'<g transform="translate({i * WIDTH})">', *panel(cap, lines), "</g>"]
    return "\n".join([*parts, "</svg>\n"])
