"""How a correction spreads from its frame to others.

What it adds and what it removes are each followed as a patch, and laid over the old masks. All else
stays as the user has seen it. Only an object that was thought to be gone is tracked anew in full.
"""

from dataclasses import dataclass, replace

import numpy as np

from segcore._util.arrays import Mask
from segcore.objects.cues.pixels import pieces_at
from segcore.objects.cues.window import centre_of, shifted
from segcore.objects.patches import MaskedPicture, Patch
from segcore.objects.prompts import FramePrompts


@dataclass(frozen=True)
class MaskChange:
    """The pixels of one frame that a correction adds to the object and removes from it."""

    added: Mask
    removed: Mask
    revives: bool = False
    """The object was thought to be gone, and has been so in every frame since."""
    guessed: bool = True
    """Whether clicks alone made it, so that its outline may be wrong."""
    patches: tuple[Patch, ...] | None = None
    """Those that are still being followed, once it has left its own frame."""

    @classmethod
    def between(cls, before: Mask, after: Mask, guessed: bool = True) -> "MaskChange":
        revives = bool(after.any() and not before.any())
        return cls(after & ~before, before & ~after, revives, guessed)

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.added) + np.count_nonzero(self.removed))

    @property
    def alive(self) -> bool:
        return self.revives or self.area > 0 or bool(self.patches)

    def applied(self, mask: Mask) -> Mask:
        return (mask | self.added) & ~self.removed

    def under(self, later: "MaskChange") -> "MaskChange":
        """Together with a change that overrules it."""
        if not (later.alive and self.alive):
            return later if later.alive else self
        added = (self.added & ~later.removed) | later.added
        removed = (self.removed & ~later.added) | later.removed
        return MaskChange(added, removed, self.revives or later.revives, later.guessed)

    def obeying(self, prompts: FramePrompts) -> "MaskChange":
        """Without the pieces that the prompts on its frame contradict."""
        nothing = np.zeros_like(self.added)
        if prompts.exact:
            return MaskChange(nothing, nothing)
        inside, outside = nothing.copy(), nothing
        for click in prompts.clicks:
            (inside if click.add else outside)[click.y, click.x] = True
        added = self.added & ~pieces_at(self.added, outside)
        return replace(self, added=added, removed=self.removed & ~pieces_at(self.removed, inside))

    def carried(
        self, last: MaskedPicture, now: MaskedPicture, fresh: Mask, caution: float
    ) -> "MaskChange":
        """In the next picture, where tracking from the corrected frame gives the `fresh` mask."""
        if self.revives and not now.mask.any():
            return MaskChange(fresh, now.mask, revives=True, guessed=False)
        changed = {True: self.added, False: self.removed}
        patches = self.patches
        if patches is None:
            patches = tuple(
                Patch.of(last, pixels, adds, self.guessed, caution)
                for adds, pixels in changed.items()
                if pixels.any()
            )
        found, kept = dict.fromkeys(changed, np.zeros_like(fresh)), []
        for patch in patches:
            if followed := patch.followed(changed[patch.adds], last, now, fresh):
                found[patch.adds], onward = followed
                kept.append(onward)
        return MaskChange(found[True], found[False], False, self.guessed, tuple(kept))

    def moved(self, last: Mask, old: Mask, fresh: Mask) -> "MaskChange":
        """In a frame that the tracker was not shown, where it goes along with the `old` mask."""
        if self.revives and not old.any():
            return replace(self, added=fresh)
        way = centre_of(old) - centre_of(last) if last.any() and old.any() else np.zeros(2)
        added, removed = (shifted(pixels, way) > 0.5 for pixels in (self.added, self.removed))
        return replace(self, added=added & ~old, removed=removed & old)
