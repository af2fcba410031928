"""Small generated clips whose objects are known."""

from dataclasses import dataclass

import numpy as np

from segcore import Params, Result, segment_video
from segcore.evaluation.sample import Motion, Scene, Sprite, ellipse, photo
from segcore.objects.cues.window import overlap
from segcore.objects.masks import mask_text
from tests.results.support import write_source

SIZE = 192, 112
SMALL = {"tracking": {"labels": 200}, "regions": 20, "outputs": ["labels", "supervoxels"]}


def cat(centre, velocity=(2, 0), **more):
    picture = photo("chelsea", (48, 48))
    return Sprite(picture, Motion(centre, velocity, **more), ellipse((48, 48)))


def ball(centre, velocity=(2, 0), tint=(90, 140, 255), side=24):
    picture = photo("gravel", (side, side), tint) // 2 + np.array(tint, np.uint8) // 2
    return Sprite(picture, Motion(centre, velocity), ellipse((side, side)))


def render(*sprites, frames=16):
    """Pictures, and the number of the sprite in each pixel."""
    lawn = Sprite(photo("grass", SIZE, (110, 200, 110)), Motion((95.5, 55.5)))
    scene = Scene(SIZE, lawn, sprites, noise=1)
    return tuple(map(np.stack, zip(*map(scene.render, range(frames)), strict=True)))


@dataclass
class Clip:
    result: Result
    truth: np.ndarray

    @classmethod
    def of(cls, folder, pictures, truth, **params):
        source = write_source(folder / "in.mkv", pictures)
        result = segment_video(source, folder / "out", Params.layered(SMALL, params), threads=1)
        return cls(result, truth)

    def thing(self, *sprites):
        return np.isin(self.truth, sprites)

    def mask(self, frame, *sprites):
        return {"frame": frame, "png": mask_text(self.thing(*sprites)[frame])}

    def click(self, frame, sprite, add=True):
        y, x = np.argwhere(self.truth[frame] == sprite).mean(0).round().astype(int).tolist()
        return {"frame": frame, "x": x, "y": y, "add": add}

    def found(self, name="it"):
        return np.stack(list(self.result.iter_object_masks(name)))

    def scores(self, *sprites, name="it"):
        return np.array(list(map(overlap, self.found(name), self.thing(*sprites))))
