"""Precision and recall of the shot finder, on edits generated from the clips.

    SEGCORE_FOOTAGE=... python -m benchmarks.shots [--seed N]

Each edit joins two different clips by a hard cut, a dissolve, a wipe or a dip to black or white,
and half of them are dressed with bars, captions or a logo, or are dark or grey. A hard cut must be
found on its very frame, and a transition once, within it. Further videos hold something that only
resembles an edit, and every unedited clip is checked whole. Edits are made at the size of the
finder's thumbnails, so the time a frame is measured apart, on the files themselves.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import footage, table
from segcore._util.arrays import Bytes, Floats
from segcore.video.reader import VideoReader
from segcore.video.shots import THUMBNAIL, find_shots, measure, settle

Random = np.random.Generator
WIDTH, HEIGHT = THUMBNAIL
COUNTS = {"cut": 100, "dissolve": 50, "wipe": 50, "dip": 40, "no edit": 60}
EDITED = {"speed/bikes.mp4": [30, 76, 137, 187, 242]}
SOURCES = (
    "clips/*/video.mp4",
    "movers/*/video.mp4",
    "people/*.m[pk]*",
    "speed/*.mp4",
    "speed/*.avi",
)
NO_VIDEO = {"README.md", "cover-art-only.mp3"}


@dataclass(frozen=True)
class Edit:
    kind: str
    name: str
    pictures: Bytes
    starts: range
    """The frames at which the second shot may be said to start."""


def thumbnails(path: Path) -> Bytes:
    with VideoReader(path) as reader:
        return np.array([frame.rgb(THUMBNAIL) for frame in reader.frames()])


def excerpt(clip: Bytes, count: int, random: Random) -> Floats:
    """Consecutive frames; a clip that is too short plays back again from its end."""
    places = random.integers(max(1, len(clip) - count)) + np.arange(count)
    period = 2 * len(clip) - 2
    return clip[np.minimum(places % period, -places % period)].astype(np.float32)


def wipe_order(random: Random) -> Floats:
    """(H, W, 1), from 0 for the pixels that change first to 1."""
    y, x = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
    shapes = [x, y, x + y, x - y, np.hypot(x, y), np.abs(x), np.arctan2(x, y)]
    order = shapes[random.integers(len(shapes))] * random.choice([-1, 1])
    return ((order - order.min()) / np.ptp(order))[..., None].astype(np.float32)


def joined(kind: str, a: Floats, b: Floats, first: int, length: int, random: Random) -> Floats:
    """`a` gives way to `b` over `length` frames from `first`."""
    done = ((np.arange(len(a), dtype=np.float32) - first + 1) / (length + 1)).clip(0, 1)
    done = done[:, None, None, None]
    if kind == "dip":
        colour = random.choice([0, 255])
        blank = (1.1 - 2.2 * np.abs(done - 0.5)).clip(0, 1)
        return np.where(done < 0.5, a, b) * (1 - blank) + colour * blank
    if kind == "wipe":
        soft = random.choice([0.01, 0.2])
        done = ((done * (1 + soft) - wipe_order(random)) / soft).clip(0, 1)
    return a + (b - a) * done


def lettered(pictures: Floats, text: str, place: tuple[int, int], colour: int) -> Floats:
    large = np.zeros((4 * HEIGHT, 4 * WIDTH), np.uint8)
    cv2.putText(large, text, (4 * place[0], 4 * place[1]), cv2.FONT_HERSHEY_DUPLEX, 1.5, 255, 4)
    cover = cv2.resize(large, THUMBNAIL, interpolation=cv2.INTER_AREA)[..., None] / np.float32(255)
    return pictures + (colour - pictures) * cover


def framed(pictures: Floats, box: tuple[int, int, int, int], colour: int) -> Floats:
    left, top, width, height = box
    whole = np.full_like(pictures, colour)
    for canvas, picture in zip(whole, pictures, strict=True):
        inner = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
        canvas[top : top + height, left : left + width] = inner
    return whole


def subtitled(pictures: Floats) -> Floats:
    pictures = lettered(pictures, "So what did she say", (4, 76), 255)
    return lettered(pictures, "after that?", (28, 90), 255)


def bannered(pictures: Floats) -> Floats:
    pictures = pictures.copy()
    pictures[:, 74:90], pictures[:, 6:20, 104:122] = (20, 40, 140), (220, 30, 30)
    return lettered(lettered(pictures, "Breaking news today", (4, 86), 255), "TV", (105, 17), 255)


DRESSINGS: dict[str, Callable[[Floats], Floats]] = {
    "letterbox": lambda p: framed(p, (0, 12, WIDTH, 72), 0),
    "pillarbox": lambda p: framed(p, (42, 0, 44, HEIGHT), 0),
    "black post": lambda p: lettered(framed(p, (0, 33, WIDTH, 30), 0), "My weekend", (24, 26), 255),
    "white post": lambda p: lettered(
        framed(p, (0, 28, WIDTH, 42), 255), "Wait for it", (24, 20), 0
    ),
    "subtitles": subtitled,
    "banner": bannered,
    "dark": lambda p: 0.3 * p,
    "grey": lambda p: p.mean(axis=3, keepdims=True).repeat(3, axis=3),
}


def disturbed(pictures: Floats, name: str, random: Random) -> Floats:
    """With something from the middle on that is no edit."""
    middle = len(pictures) // 2
    later = pictures[middle:]
    ramp = (np.arange(len(later)) / random.integers(6, 20)).clip(0, 1)[:, None, None, None]
    tints = random.permutation([[1, 0.35, 0.3], [0.3, 0.4, 1], [0.4, 1, 0.4], [1, 0.8, 0.4]])
    match name:
        case "lamp":
            later *= random.choice([0.4, 1.7])
        case "dimmer":
            later *= 1 + random.choice([-0.6, 0.7]) * ramp
        case "coloured light":
            pictures[:middle] *= tints[0]
            later *= tints[1]
        case "colour fade":
            pictures[:middle] *= tints[0]
            later *= tints[0] + (tints[1] - tints[0]) * ramp
        case "side light":
            later *= 1 + (wipe_order(random) - 0.5) * ramp
        case "flash":
            later[: random.integers(1, 4)] *= 4
        case "caption":
            later[:] = bannered(later)
        case "threes":
            return pictures[np.arange(len(pictures)) // 3 * 3]
    return pictures


def edits(clips: dict[str, Bytes], seed: int) -> Iterator[Edit]:
    random = np.random.default_rng(seed)
    disturbances = ["lamp", "dimmer", "coloured light", "colour fade", "side light", "flash"]
    disturbances += ["caption", "threes"]
    for kind, count in COUNTS.items():
        for number in range(count):
            names = random.choice(sorted(clips), 2, replace=False)
            length = 0 if kind == "cut" else int(random.choice([4, 6, 8, 12, 16, 24, 36]))
            first = int(random.integers(10, 25))
            total = first + length + int(random.integers(10, 25))
            a, b = (excerpt(clips[name], total, random) for name in names)
            dressing = random.choice(list(DRESSINGS)) if number % 2 else "plain"
            if kind == "no edit":
                dressing, starts = disturbances[number % len(disturbances)], range(0)
                pictures, names = disturbed(a, dressing, random), names[:1]
            else:
                pictures = joined(kind, a, b, first, length, random)
                pictures = DRESSINGS.get(dressing, np.asarray)(pictures)
                starts = range(first, first + length + 1)
            pictures = (
                pictures + 0.5 * random.standard_normal(pictures.shape[:3], np.float32)[..., None]
            )
            name = f"{' to '.join(names)}, {dressing}, {length} frames from {first}"
            yield Edit(kind, name, np.rint(pictures).clip(0, 255).astype(np.uint8), starts)


def milliseconds_a_frame(path: Path) -> float:
    """CPU time for thumbnails, measuring and settling, beyond that of decoding."""
    with VideoReader(path) as reader:
        count, start = len(reader.plan()), time.process_time()
        for _ in reader.frames():
            pass
        middle = time.process_time()
        settle([np.array([measured.record for measured in measure(reader, 0, count)])])
        return 1000 * (time.process_time() - 2 * middle + start) / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    seed, root = parser.parse_args().seed, footage()
    cv2.setNumThreads(1)
    sources = [path for pattern in SOURCES for path in sorted(root.glob(pattern))]
    oddities = [path for path in sorted(root.glob("formats/*")) if path.name not in NO_VIDEO]
    videos = {str(path.relative_to(root)): thumbnails(path) for path in sources + oddities}
    wrong = {
        name: found
        for name, pictures in videos.items()
        if (found := find_shots(pictures)[1:]) != EDITED.get(name, [])
    }
    # flower-garden is ten frames of the same footage as chen-garden.
    clips = {
        name: pictures
        for name, pictures in list(videos.items())[: len(sources)]
        if name not in EDITED and len(pictures) > 10
    }
    hits, reported = Counter[str](), Counter[str]()
    for edit in edits(clips, seed):
        found = find_shots(edit.pictures)[1:]
        hit = any(start in edit.starts for start in found)
        hits[edit.kind] += hit
        reported[edit.kind] += len(found)
        if len(found) != hit or (edit.starts and not hit):
            print(f"{edit.kind}: {edit.name}: found {found}")

    def row(title: str, *kinds: str) -> list[object]:
        count, right, said = (sum(by[kind] for kind in kinds) for by in (COUNTS, hits, reported))
        return [title, count, f"{right / max(said, 1):.3f}", f"{right / count:.3f}"]

    transitions = ("dissolve", "wipe", "dip")
    rows = [row("Hard cuts", "cut"), row("Transitions", *transitions)]
    rows += [row(f"… {kind}s", kind) for kind in transitions]
    print(table(["Edit", "Count", "Precision", "Recall"], rows))
    print(
        f"\nFalse cuts in {COUNTS['no edit']} changes of light and the like: {reported['no edit']}"
    )
    print(f"Of {len(videos)} whole videos, those with a false or missed cut: {wrong or 'none'}")
    for name in ("clips/davis-dog/video.mp4", "speed/bikes.mp4", "speed/market-1080p.mp4"):
        print(f"{name}: {milliseconds_a_frame(root / name):.2f} ms a frame")


if __name__ == "__main__":
    main()
