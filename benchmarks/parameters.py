"""Write docs/parameters.md from the parameter model: `python -m benchmarks.parameters`."""

import json
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from segcore import Params
from segcore.params.group import Group
from segcore.params.presets import PRESETS

PAGE = Path(__file__).parents[1] / "docs/parameters.md"
INTRODUCTION = """\
# Parameters

One model, `segcore.Params`, serves the library, the command line (`--params FILE`) and HTTP
(`params`). Most callers set only `regions`, `preset` and `method`. A preset fills in the fields
that are not given, and an unknown field is an error.

```json
{"preset": "fast", "regions": 60, "finishing": {"smoothing": 2}}
```

| Preset | For |
|---|---|
| `fast` | Previews and long videos. Tracks on a small grid, without the terms that pay least. |
| `balanced` | The default: the first paper's whole model, each stage in a cheap form. |
| `quality` | Slightly truer outlines of small things, at twice the cost. Tracks on a finer grid. |
| `paper` | The chosen method's paper, with its published parts and weights. For comparison. |
"""
REFERENCE = """\
## All fields

Lengths are in pixels of the tracking grid. Equation and section numbers are those of the papers in
[Methods](methods.md) and [Layers](layers.md), and a *label* is a supervoxel.
`python -m benchmarks.parameters` writes this page.
"""
FOREMOST = {
    "regions": "Gives more and smaller regions: more detail, and shorter-lived ids.",
    "max_fps": "Keeps more frames. Fewer are quicker, but fast things lose their ids sooner.",
    "tracking.pixels": "Keeps thinner and smaller things. The time grows in proportion.",
    "tracking.labels": "Gives smaller supervoxels, so that small things are kept apart.",
    "merging.succession": "Keeps ids longer on things that move and turn, with less true colours.",
    "merging.linking": "Gives one id to more look-alike regions that do not touch.",
    "merging.separation": "Keeps moving things more strictly apart from the background.",
    "merging.hue": "Keeps different hues apart, and merges shades of one hue sooner.",
    "merging.error": "Gives truer mean colours, but cuts walls and skies into bands.",
    "finishing.steadiness": "Holds outlines stiller, but they follow changes of shape later.",
    "finishing.affinity": "Gives smoother, steadier outlines that follow colour less closely.",
    "finishing.least_piece": "Removes larger specks.",
}
"""The fields that are most worth changing, and what raising each does."""


def page() -> str:
    groups = [name for name, value in Params() if isinstance(value, Group)]
    sections = [INTRODUCTION, _foremost(), REFERENCE, _table("Main", "", None)]
    sections += [_table(f"`{name}`", getattr(Params(), name).__doc__, name) for name in groups]
    return "\n".join(sections)


def _foremost() -> str:
    lines = ["## What to change first", "", "| Field | Default | Raising it |", "|---|---|---|"]
    for name, effect in FOREMOST.items():
        lines.append(f"| `{name}` | {_code(attrgetter(name)(Params()))} | {effect} |")
    last = (
        "`segcore regroup` can change `regions`, `merging` and `finishing` without tracking again."
    )
    return "\n".join([*lines, "", last, ""])


def _table(title: str, about: str, group: str | None) -> str:
    about = "\n".join(line.strip() for line in about.strip().splitlines())
    lines = [f"### {title}", *["", about] * bool(about), ""]
    lines += ["| Field | Default | Values | Meaning |", "|---|---|---|---|", *_rows(group)]
    return "\n".join(lines) + "\n"


def _rows(group: str | None) -> Iterator[str]:
    model = getattr(Params(), group) if group else Params()
    values = model.model_dump(mode="json")
    for name, field in type(model).model_fields.items():
        if not isinstance(getattr(model, name), Group):
            default = _code(values[name])
            for preset, settings in PRESETS.items():
                if (value := settings.get(group, {}).get(name, values[name])) != values[name]:
                    default += f"<br>{preset}: {_code(value)}"
            meaning = " ".join((field.description or "").split())
            yield f"| `{name}` | {default} | {_values(field)} | {meaning} |"


def _values(field: FieldInfo) -> str:
    if get_origin(field.annotation) is Literal:
        return ", ".join(map(_code, get_args(field.annotation)))
    words = {"gt": "over ", "ge": "", "le": "to "}
    bounds = [
        f"{word}{getattr(rule, name):,.10g}"
        for name, word in words.items()
        for rule in field.metadata
        if hasattr(rule, name)
    ]
    return " ".join(bounds)


def _code(value: Any) -> str:
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


if __name__ == "__main__":
    PAGE.write_text(page())
