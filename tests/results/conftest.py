"""Results written from known labels, so that these tests do not depend on the engine."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pytest

from segcore.evaluation.sample import Motion, Scene, Sprite, ellipse, photo
from segcore.results.result import Result
from tests.results.support import shot, write_result, write_source


@dataclass
class Known:
    result: Result
    scene: Scene
    source: Path
    pictures: np.ndarray
    labels: np.ndarray
    thing: np.ndarray
    times: np.ndarray


@pytest.fixture(scope="session")
def known(tmp_path_factory):
    """A cat moving over brick, at a variable frame rate and with sound.

    The wall is ids 1 and 2, and from frame 12 has an island, 3. The cat's upper half is 70000; its
    lower half is 11 until frame 7, 12 until frame 15 and then 13.
    """
    size = (192, 128)
    wall = Sprite(photo("brick", size, (150, 190, 255)), Motion((95.5, 63.5)))
    cat = Sprite(photo("chelsea", (70, 60)), Motion((55, 70), (3, -0.5), spin=1), ellipse((70, 60)))
    scene = Scene(size, wall, (cat,))
    pictures, truth = (np.stack(each) for each in zip(*map(scene.render, range(24)), strict=True))
    y, x = np.indices(truth.shape[1:])
    labels = []
    for t, thing in enumerate(truth):
        frame = np.where(x + y / 3 < 120, 1, 2).astype(np.int32)
        if t >= 12:
            cv2.circle(frame, (20, 20), 10, 3, -1)
        halves = np.where(y < 70 - t / 2, 70000, 11 + t // 8)
        labels.append(np.where(thing, halves, frame).astype(np.int32))
    folder = tmp_path_factory.mktemp("known")
    times = [40 * t + 15 * (t % 3) for t in range(24)]
    source = write_source(folder / "source.mkv", pictures, times, sound=True)
    merges = [(1, 3), (11, 12), (11, 13), (1, 2), (70000, 11), (1, 70000)]
    shots = [shot(0, 23, 4.5, merges, [4, 4, 4, 3, 2, 1])]
    result = write_result(source, labels, folder / "out", shots)
    return Known(
        result, scene, source, pictures, np.stack(labels), truth > 0, np.array(times) / 1e3
    )
