"""A scene whose motion is known, in which one thing passes right over another."""

from dataclasses import dataclass

import numpy as np
import pytest

from segcore.evaluation.sample import Motion, Scene, Sprite, ellipse, photo
from segcore.results.result import Result
from tests.results.support import write_result, write_source

FRAMES = 51


@dataclass
class Crossing:
    result: Result
    scene: Scene
    pictures: np.ndarray
    layers: np.ndarray

    def places(self, frame, other):
        """(H, W, 2) where each pixel's surface is in another frame, and whether it shows there."""
        motions = [each.motion for each in (self.scene.background, *self.scene.sprites)]
        maps = np.stack([m.pose(other) @ np.linalg.inv(m.pose(frame)) for m in motions])
        y, x = np.indices(self.layers.shape[1:])
        points = np.dstack([x, y, np.ones_like(x)])
        places = np.einsum("yxij,yxj->yxi", maps[self.layers[frame], :2], points)
        whole = np.rint(places).astype(int)
        within = whole.clip(0, np.array(self.scene.size) - 1)
        same = self.layers[other][within[..., 1], within[..., 0]] == self.layers[frame]
        return places, same & (whole == within).all(2)


@pytest.fixture(scope="session")
def crossing(tmp_path_factory):
    """Panning gravel (1), a turning cat (2), and a pillar (3) that hides the cat in frame 25."""
    size = (240, 144)
    ground = Sprite(photo("gravel", (360, 220), (170, 220, 170)), Motion((120, 72), (-0.6, 0.2)))
    turning = Motion((110, 70), (0.4, 0.1), spin=0.5, zoom=1.002)
    cat = Sprite(photo("chelsea", (56, 56)), turning, ellipse((56, 56)))
    pillar = Sprite(photo("brick", (72, 200), (120, 140, 255)), Motion((20, 72), (4, 0)))
    scene = Scene(size, ground, (cat, pillar), noise=1)
    frames = map(scene.render, range(FRAMES))
    pictures, layers = (np.stack(each) for each in zip(*frames, strict=True))
    assert not (layers[25] == 1).any()
    folder = tmp_path_factory.mktemp("crossing")
    result = write_result(write_source(folder / "in.mkv", pictures), layers + 1, folder / "out")
    return Crossing(result, scene, pictures, layers)
