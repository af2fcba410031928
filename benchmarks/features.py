"""What can be made of a result, as the library, the command and HTTP each ask for it."""

import base64
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

OBJECT = "dog"
_BOX = {"frame": 0, "left": 250, "top": 130, "width": 320, "height": 330}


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


def features(paint: Path) -> list[Feature]:
    """In an order in which they can run. It draws a picture to paint with at `paint`."""
    picture = Image.new("RGBA", (854, 480))
    ImageDraw.Draw(picture).ellipse((350, 200, 480, 330), "red")
    picture.save(paint)
    painted = {"style": "paint", "paint": [{"png": base64.b64encode(paint.read_bytes()).decode()}]}
    box = ",".join(map(str, _BOX.values()))
    forms = {"hard.mkv": "grey", "soft.mov": "prores", "soft.webm": "webm"}
    data = "labels.zip coco.json svg.zip tracks.json flow.zip coordinates.zip lines.zip"
    return [
        Feature("regroup", "regroup", {"regions": 300}, ["--regions=300"]),
        Feature(
            "object",
            "object",
            {"boxes": [_BOX], "tracker": "graph"},
            [f"--box={box}", "--tracker=graph"],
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
