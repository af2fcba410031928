"""Small generated videos for the tests of whole runs."""

import numpy as np

from segcore.evaluation.sample import photo, sample_scene
from segcore.objects.masks import mask_text

SIZE = 128, 72
SMALL = {"regions": 20, "tracking": {"pixels": 4000, "labels": 100}, "merging": {"window": 16}}


def moving(count):
    return list(sample_scene(SIZE, count).frames(count))


def pan(count):
    cat = photo("chelsea", (SIZE[0] + count, SIZE[1]))
    return [cat[:, t : t + SIZE[0]].copy() for t in range(count)]


def labels_of(result):
    return np.stack(list(result.iter_labels()))


def files_of(result):
    return {path.name: path.read_bytes() for path in result.folder.iterdir() if path.is_file()}


def mask_prompt(frame, mask):
    return {"frame": frame, "png": mask_text(mask)}
