"""Choosing among the parts that a click may mean.

Each proposal is scored, and a pixel is taken if most of their weight holds it. So a clear part goes
whole, and a doubtful one as far as its readings agree. The weights were chosen on the mistakes that
both trackers make in the clips of the objects' benchmark.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from segcore._util.arrays import Floats, Mask
from segcore.objects.clicks.lines import line_at
from segcore.objects.clicks.proposals import clicked_piece, proposals
from segcore.objects.clicks.vicinity import Vicinity
from segcore.objects.cues.pixels import distance_to, pieces_at, snapped_mask
from segcore.objects.cues.window import filled
from segcore.objects.interface import PromptScene
from segcore.objects.prompts import ClickPrompt

_REGION_ODDS = 1.7
_LEAST, _CONVINCING = 7.0, 14.0  # Scores. That of a real mistake is seldom under 10.
_THIN = 4  # Half the width, in pixels, below which a part may be a piece of a line.


class Offer(NamedTuple):
    """A proposal from elsewhere, for the whole frame."""

    mask: Mask
    odds: float
    """Added to its score, which is a logarithm."""


def part_at(
    scene: PromptScene,
    mask: Mask,
    click: ClickPrompt,
    offers: Sequence[Offer] = (),
    advice: Mask | None = None,
) -> Mask:
    """What goes with the clicked pixel, among those on the same side of the mask's outline.

    `advice` has the pixels that a model would put on the side that the click asks for.
    """
    clicked = filled((click.x, click.y, 1, 1), scene.size)
    piece = pieces_at(mask != click.add, clicked)
    if np.count_nonzero(piece) < np.count_nonzero(mask) / 2:  # A stray piece, or a hole.
        depth = distance_to(~piece)
        if depth[click.y, click.x] > max(0.3 * depth.max(), 2):
            return piece
    part, score = _likeliest(scene, mask, click, offers, advice)
    # A click on something too thin for the proposals must not take what lies behind it.
    may_be_line = click.add and (score < _CONVINCING or distance_to(~part).max() < _THIN)
    if may_be_line and (line := line_at(scene.rgb, click)).any():
        return line & ~mask
    return part if score > _LEAST else clicked


def _likeliest(
    scene: PromptScene, mask: Mask, click: ClickPrompt, offers: Sequence[Offer], advice: Mask | None
) -> tuple[Mask, float]:
    """The vote of the proposals, and the best score among them."""
    near = Vicinity(scene, mask, click)
    window, is_open = near.window, mask != click.add
    offers = [Offer(scene.regions == scene.regions[click.y, click.x], _REGION_ODDS), *offers]
    clicked = filled((click.x, click.y, 1, 1), scene.size)
    offered = [window.cover(offer.mask) > 0.5 for offer in offers]
    parts = [clicked_piece(near, one) for one in (*offered, *proposals(near))]
    if not any(part.any() for part in parts):
        return clicked, -np.inf
    advised = np.zeros_like(near.away) if advice is None else window.cover(advice)
    scores = np.array([_score(near, part, advised) for part in parts])
    scores[: len(offers)] += [offer.odds for offer in offers]
    weights = softmax(scores).astype(np.float32)

    votes = np.tensordot(weights, np.stack(parts), 1)
    # Or a sliver would be left along the mask's outline.
    votes[~near.open & (distance_to(votes > 0.5) < 2.5)] = 1
    part = snapped_mask(4 * votes - 2, window, scene.rgb)
    beyond = np.asarray(sum(map(np.multiply, weights, (offer.mask for offer in offers)))) > 0.5
    beyond[window.slices] = part[window.slices]
    return pieces_at((beyond | clicked) & is_open, part | clicked), float(scores.max())


def _score(near: Vicinity, part: Mask, advised: Floats) -> float:
    if not (area := np.count_nonzero(part)):
        return -np.inf
    depth = distance_to(~np.pad(part, 1))[1:-1, 1:-1]
    rim = part & (depth < 1.2)
    cut = near.edges[rim & (near.depth > 1.5)]  # The rest of the rim is the mask's own outline.
    away, length = distance_to(part), np.count_nonzero(rim)
    ring = near.open & ~part & (away < 3.7)
    beyond = near.unusual[ring & (away > 1.5)]
    share = np.log(area / near.object_area)
    terms = [
        # People click the middle of a mistake, which is usually small and joins the outline.
        (5.5, (depth[near.cell] + 0.5) / (depth.max() + 0.5)),
        (-1.4, share),
        (-1.2, max(share - np.log(0.15), 0)),
        (-0.7, max(np.log(area / (near.gap + 1) ** 2 / 8), 0)),
        (1.9, min((length - len(cut)) / np.sqrt(area), 1)),
        (2.1, _mean(part[near.path])),
        # It ends at edges.
        (3.2, (cut.sum() + 1) / (len(cut) + 4)),
        (-3.0, (np.maximum(0.65 - cut, 0).sum() + 1) / (length + 3)),
        # It belongs to the other side, and what lies round it does not.
        (7.5, _mean(near.looks[part])),
        (-2.0, _mean(near.looks[ring])),
        (3.1, _mean(near.moves[part])),
        (1.4, _mean(near.like_path[part])),
        (-4.1, _mean(near.like_path[ring])),
        (5.0, _mean(advised[part]) - _mean(advised[ring])),
        # What stands clear of a plain background is a thing, wherever on it the click lies.
        (70.0, max(_mean(near.unusual[part]) + _mean(1 - beyond) - 1.55, 0)),
    ]
    return float(sum(weight * value for weight, value in terms))


def _mean(values: Floats | Mask) -> float:
    """Drawn towards 0 where there are few values."""
    return float(values.sum() / (len(values) + 1))
