"""Finding frames that repeat the one before, as in animation, slides and converted frame rates."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats

_CELL = 4  # Working pixels that are averaged, which takes out most of a codec's noise.
# The largest change in any cell, and the mean change, in RGB levels:
_ALWAYS = np.array([3.0, 0.12])  # Up to this is a repeat, unless the picture has little contrast.
_NEVER = np.array([12.0, 1.5])
_NOISE = 0.08  # Between the two, a repeat changes at most this share of what the last step did.
_USUAL_CONTRAST = 20.0


def signature(rgb: Bytes, alpha: Bytes | None = None) -> Floats:
    """What is compared of a picture at the working size. Only alpha shows black on transparent."""
    if alpha is not None:
        rgb = np.vstack([rgb, np.dstack([alpha] * 3)])
    size = [max(side // _CELL, 1) for side in rgb.shape[1::-1]]
    whole = rgb[: size[1] * _CELL, : size[0] * _CELL].astype(np.float32)
    return np.asarray(cv2.resize(whole, size, interpolation=cv2.INTER_AREA), np.float32)


class HeldFrames:
    """Judges consecutive frames against the last that was new, so that slow change adds up."""

    def __init__(self, last: Floats | None = None) -> None:
        self.last = last
        self._step = np.zeros(2)

    def repeats(self, now: Floats) -> bool:
        """Whether the frame with this signature is held."""
        if self.last is not None:
            cells = cv2.transform(cv2.absdiff(now, self.last), np.full((1, 3), 1 / 3))
            change = np.array([cells.max(), cells.mean()])
            bound = np.clip(_NOISE * self._step, _ALWAYS, _NEVER)
            if (change <= bound).all() and (change <= bound * now.std() / _USUAL_CONTRAST).all():
                return True
            self._step = change
        self.last = now
        return False
