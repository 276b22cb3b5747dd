"""Draws docs/images/performance.svg from the table of results in docs/performance.md."""

import math
from html import escape
from pathlib import Path

PAGE = Path(__file__).resolve().parent / "performance.md"
IMAGE = PAGE.parent / "images/performance.svg"
WIN, LOSS = "#2a7ab0", "#c0392b"
LABELS, OCTAVE, ROW, MARGIN = 310, 110, 22, 12  # pixels
TICKS = (0.5, 1, 2, 4, 8)


def table(page: Path, heading: str) -> list[list[str]]:
    """The cells of each row of the section's table, without its header."""
    section = page.read_text("utf-8").split(f"## {heading}\n")[1].split("\n## ")[0]
    rows = [line for line in section.splitlines() if line.startswith("|")][2:]
    return [[cell.strip() for cell in row.strip("|").split("|")] for row in rows]


def x_of(ratio: float) -> int:
    """The scale is logarithmic, so that a loss is as long as the equal win."""
    return LABELS + round(OCTAVE * math.log2(ratio / TICKS[0]))


def text(x: int, y: int, anchor: str, words: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def chart() -> str:
    rows = table(PAGE, "Results")
    bottom = MARGIN + ROW * len(rows)
    width, height = x_of(TICKS[-1]) + 50, bottom + 2 * ROW + MARGIN
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
             'font-family="sans-serif" font-size="12">',
             f'<rect width="{width}" height="{height}" fill="white"/>']
    for tick in TICKS:
        colour = "black" if tick == 1 else "#dddddd"
        lines.append(f'<path d="M{x_of(tick)} {MARGIN}V{bottom}" stroke="{colour}"/>')
        lines.append(text(x_of(tick), bottom + 16, "middle", f"{tick:g}"))
    for place, (workload, _, _, ratio) in enumerate(rows):
        top = MARGIN + ROW * place
        left, right = sorted((x_of(1), x_of(float(ratio))))
        lines.append(text(LABELS - 8, top + 15, "end", workload))
        lines.append(f'<rect x="{left}" y="{top + 4}" width="{right - left}" height="14" '
                     f'fill="{LOSS if float(ratio) < 1 else WIN}"/>')
        lines.append(text(right + 5, top + 15, "start", ratio))
    lines.append(text(x_of(2), bottom + 38, "middle", "times better than the fastest peer"))
    return "\n".join([*lines, "</svg>", ""])


if __name__ == "__main__":
    IMAGE.write_text(chart(), "utf-8")
