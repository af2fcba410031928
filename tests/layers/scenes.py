"""Generated scenes of textured layers, and how well labels match their truth."""

import numpy as np

from segcore.sample import Motion, Scene, Sprite, ellipse, photo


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


def agreement(labels, scene):
    """The share of pixels that are right, and the id that stands for each true layer throughout."""
    truth = np.stack([scene.render(t)[1] for t in range(len(labels))])
    ids = [np.bincount(np.stack(labels)[truth == n]).argmax() for n in range(truth.max() + 1)]
    assert len(set(ids)) == len(ids), "two layers share an id"
    return (np.array(ids)[truth] == labels).mean(), [int(one) for one in ids]
