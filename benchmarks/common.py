"""What the benchmarks share: the footage, the engine's variants and the tables in the docs."""

import os
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

PAGE = Path(__file__).resolve().parents[1] / "docs" / "benchmarks.md"
PRESETS = ("fast", "balanced", "quality", "paper")
VARIANTS: dict[str, dict[str, Any]] = {
    **{preset: {"preset": preset} for preset in PRESETS},
    "layers": {"method": "layers"},
    **{
        f"layers-{preset}": {"method": "layers", "preset": preset}
        for preset in PRESETS
        if preset != "balanced"
    },
}
"""Every method and preset, by the name that tables and options give it."""


def footage() -> Path:
    folder = os.environ.get("SEGCORE_FOOTAGE")
    if not folder or not Path(folder, "clips").is_dir():
        sys.exit("Set SEGCORE_FOOTAGE to the folder that holds clips/, speed/ and bench/.")
    return Path(folder).resolve()


def machine() -> str:
    """The hardware that figures were measured on."""
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = named[1] if named else platform.machine()
    return f"{os.cpu_count()} cores of {processor}, Python {platform.python_version()}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Markdown, with names in the first column and figures in the rest."""
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, rule, *rows))


def publish(marker: str, text: str, *, within: str | None = None, page: Path = PAGE) -> None:
    """Replace what stands between a pair of markers.

    A pair that the page lacks is added at its end, or at the end of the pair named `within`.
    """
    content = page.read_text("utf-8")
    if within and _end(within) not in content:
        content += f"\n{_start(within)}\n{_end(within)}\n"
    if _start(marker) not in content:
        place = content.index(_end(within)) if within else len(content)
        content = f"{content[:place]}\n{_start(marker)}\n{_end(marker)}\n{content[place:]}"
    head, tail = content.index(_start(marker)), content.index(_end(marker))
    page.write_text(f"{content[:head]}{_start(marker)}\n\n{text}\n\n{content[tail:]}", "utf-8")


def _start(marker: str) -> str:
    return f"<!-- {marker}:start -->"


def _end(marker: str) -> str:
    return f"<!-- {marker}:end -->"
