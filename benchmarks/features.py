"""What can be made of a result, as the library, the command and HTTP each ask for it."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

OBJECT = "thing"


@dataclass(frozen=True)
class Feature:
    name: str
    """Also the name of the file or folder that it makes."""
    action: str
    """`regroup`, `object` or `export`."""
    request: dict[str, Any]
    options: list[str] = field(default_factory=list)

    def command(self, folder: Path, out: Path) -> list[object]:
        if self.action == "object":
            return ["object", folder, OBJECT, *self.options]
        kind = [self.request["kind"]] if self.action == "export" else []
        return [self.action, folder, *kind, "-o", out, *self.options]


def list_features(size: tuple[int, int], box: Sequence[int], paint: Path) -> list[Feature]:
    """In an order in which they can run, for frames of a size with a thing in a box of the first.

    The box is left, top, width and height. A picture that paints over it is saved at `paint`.
    """
    left, top, width, height = box
    prompt = {"frame": 0, "left": left, "top": top, "width": width, "height": height}
    picture = Image.new("RGBA", size)
    ImageDraw.Draw(picture).ellipse((left, top, left + width, top + height), "red")
    picture.save(paint)
    painted = {"style": "paint", "paint": [{"png": base64.b64encode(paint.read_bytes()).decode()}]}
    forms = {"hard.mkv": "grey", "soft.mov": "prores", "soft.webm": "webm"}
    data = "labels.zip coco.json svg.zip tracks.json flow.zip coordinates.zip lines.zip"
    return [
        Feature("regroup", "regroup", {"regions": 300}, ["--regions=300"]),
        Feature(
            "object",
            "object",
            {"boxes": [prompt], "tracker": "graph"},
            [f"--box=0,{left},{top},{width},{height}", "--tracker=graph"],
        ),
        *(
            Feature(
                f"matte-{name}",
                "export",
                {"kind": "matte", "objects": [OBJECT], "form": form},
                [f"--object={OBJECT}"],
            )
            for name, form in forms.items()
        ),
        *(
            Feature(
                f"{style}.mp4", "export", {"kind": "render", "style": style}, [f"--style={style}"]
            )
            for style in ("mean", "cartoon", "painterly")
        ),
        Feature(
            "paint.mp4",
            "export",
            {"kind": "render", **painted},
            ["--style=paint", f"--paint={paint}"],
        ),
        *(Feature(name, "export", {"kind": Path(name).stem}) for name in data.split()),
    ]
