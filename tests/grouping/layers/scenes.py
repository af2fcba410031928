"""Generated scenes of textured layers, and how well labels match their truth."""

import cv2
import numpy as np

from segcore.evaluation.sample import Motion, Scene, Sprite, ellipse, photo


def layered_scene(layers, seed, size=(192, 128)):
    """A panning background under sprites that turn, zoom, and go their own ways."""
    random, (width, height) = np.random.default_rng(seed), size
    pan, heading = random.uniform(-0.7, 0.7, 2), random.uniform(0, 2 * np.pi)
    ground = photo(["gravel", "grass", "brick", "coffee"][seed % 4], (width + 80, height + 60))
    names = random.permutation(["astronaut", "chelsea", "coffee", "grass", "gravel"])
    spots = random.permutation([(0.27, 0.28), (0.73, 0.28), (0.27, 0.72), (0.73, 0.72)])
    sprites = []
    for n in range(layers - 1):
        shape = int(random.uniform(0.22, 0.32) * width), int(random.uniform(0.3, 0.42) * height)
        angle = heading + n * np.pi / 2
        velocity = pan + random.uniform(1.2, 2) * np.array([np.cos(angle), np.sin(angle)])
        spin, zoom = random.uniform(-0.8, 0.8), random.uniform(0.996, 1.004)
        motion = Motion(tuple(spots[n] * size), tuple(velocity), spin, zoom)
        outline = ellipse(shape) if random.random() < 0.6 else None
        sprites.append(Sprite(photo(names[n], shape), motion, outline))
    background = Sprite(ground, Motion((width / 2, height / 2), tuple(pan)))
    return Scene(size, background, tuple(sprites), noise=2, seed=seed)


def camouflage(size, seed):
    """Coloured noise, which looks the same whatever the seed."""
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(*size[::-1], 3)), (0, 0), 1.5)
    return (128 + 40 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def swimmer(t):
    """Frame `t` of a thing that glides over gravel and beats its rippling tail, and its mask."""
    y, x = np.indices((112, 160), np.float32)
    x -= 15 + 1.5 * t
    y -= 38 + (x > 55) * (6 * np.sin(t / 2) + 0.8 * np.sin(t + x / 4))
    body = cv2.remap(photo("chelsea", (100, 36)), x, y.astype(np.float32), cv2.INTER_LINEAR)
    inside = (x >= 0) & (x <= 99) & (y >= 0) & (y <= 35)
    return np.where(inside[..., None], body, photo("gravel", (160, 112))), inside


def agreement(labels, scene):
    """The share of pixels that are right, and the id that stands for each true layer throughout."""
    truth = np.stack([scene.render(t)[1] for t in range(len(labels))])
    ids = [np.bincount(np.stack(labels)[truth == n]).argmax() for n in range(truth.max() + 1)]
    assert len(set(ids)) == len(ids), "two layers share an id"
    return (np.array(ids)[truth] == labels).mean(), [int(one) for one in ids]
