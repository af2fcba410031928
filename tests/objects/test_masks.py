import base64
import io
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from segcore.errors import ResultError
from segcore.objects.masks import check_masks, mask_indices, mask_text, read_mask
from segcore.objects.prompts import MaskPrompt

Y, X = np.indices((120, 180))
THING = np.hypot((X - 80) / 1.4, Y - 60) < 30
ONES = THING.astype(np.uint8)
PHOTO = np.random.default_rng(0).integers(60, 200, (120, 180, 3), np.uint8)


def frames(width=180, height=120, stored=None):
    return SimpleNamespace(width=width, height=height, source=SimpleNamespace(stored_size=stored))


def saved(pixels, kind="PNG", palette=None, **options):
    image = Image.fromarray(pixels)
    if palette:
        image.putpalette(palette)
    file = io.BytesIO()
    image.save(file, kind, **options)
    return base64.b64encode(file.getvalue()).decode()


def coloured(thing, backdrop=(0, 0, 0), mask=THING):
    return np.where(mask[..., None], thing, backdrop).astype(np.uint8)


def with_alpha(rgb, alpha):
    return np.dstack([rgb, alpha]).astype(np.uint8)


def blurred(picture, sigma=2):
    return gaussian_filter(picture, sigma, axes=(0, 1))


WHITE = coloured((255, 255, 255))
HALVES = coloured(np.where(X[..., None] < 80, (255, 255, 255), (90, 0, 0)))
INSIDE = (Y > 2) & (Y < 117) & (X > 2) & (X < 177)
SAVED = {
    "one bit": saved(THING),
    "0 and 1": saved(ONES),
    "0 and 255": saved(ONES * 255),
    "1 and 255": saved(ONES * 254 + 1),
    "two objects": saved(ONES * np.where(X < 80, 1, 200).astype(np.uint8)),
    "16 bits, 0 and 1": saved(ONES.astype(np.uint16)),
    "16 bits, soft": saved(blurred(ONES.astype(np.uint16) * 65535)),
    "floats": saved(ONES.astype(np.float32), "TIFF"),
    "palette": saved(ONES, palette=[0, 0, 0, 128, 0, 0]),
    "palette without black": saved(ONES, palette=[68, 1, 84, 253, 231, 36]),
    "palette with transparency": saved(ONES, palette=[68, 1, 84, 253, 231, 36], transparency=0),
    "palette that starts with the thing": saved(1 - ONES, palette=[255, 255, 255, 0, 0, 0]),
    "palette, black on white": saved(1 - ONES, palette=[0, 0, 0, 255, 255, 255]),
    "soft GIF": saved(blurred(ONES * 255), "GIF"),
    "blue": saved(coloured((0, 0, 255))),
    "viridis": saved(coloured((253, 231, 36), (68, 1, 84))),
    "red on white": saved(coloured((255, 0, 0), (255, 255, 255))),
    "black on white": saved(255 - ONES * 255),
    "black on white, soft": saved(blurred(255 - ONES * 255)),
    "black on white, JPEG": saved(255 - ONES * 255, "JPEG", quality=40),
    "picture on black": saved(coloured(PHOTO)),
    "picture on green": saved(coloured(PHOTO, (0, 255, 0))),
    "opaque alpha": saved(with_alpha(WHITE, 255 + 0 * X)),
    "bare edge": saved(with_alpha(WHITE, 255 * (Y > 0))),
    "bare all round": saved(with_alpha(WHITE, 255 * INSIDE)),
    "black on transparent": saved(with_alpha(0 * WHITE, 255 * ONES)),
    "translucent brush": saved(with_alpha(0 * WHITE + 255, 90 * ONES)),
    "cut out": saved(with_alpha(PHOTO, 255 * ONES)),
    "erased from the picture": saved(with_alpha(PHOTO, 255 - 255 * ONES)),
    "erased from black": saved(with_alpha(0 * WHITE, 255 - 255 * ONES)),
    "soft brush": saved(blurred(ONES * 255)),
    "two colours, soft": saved(blurred(HALVES, 1.5)),
    "noisy black": saved(np.maximum(ONES * 255, PHOTO[..., 0] % 4)),
    "JPEG": saved(ONES * 255, "JPEG", quality=50),
    "lossless WebP": saved(WHITE, "WEBP", lossless=True),
    "lossy WebP": saved(WHITE, "WEBP", quality=60),
    "twice the size": saved(ONES.repeat(2, 0).repeat(2, 1)),
    "eight times the size": saved((ONES * 255).repeat(8, 0).repeat(8, 1)),
    "data URL": "data:image/png;base64," + saved(ONES),
}


@pytest.mark.parametrize("name", SAVED)
def test_masks_as_people_save_them(name):
    found = read_mask(MaskPrompt(png=SAVED[name]), frames())
    assert (found != THING).sum() <= (60 if "soft" in name else 4)
    assert len(mask_indices(MaskPrompt(png=SAVED[name]))) <= 1


def test_a_turned_photo_is_read_upright():
    exif = Image.Exif()
    exif[274] = 6
    mask = MaskPrompt(png=saved(np.rot90(ONES * 255), "JPEG", exif=exif, quality=95))
    assert np.array_equal(read_mask(mask, frames()), THING)


@pytest.mark.parametrize("palette", [None, [0, 0, 0, 128, 0, 0, 0, 128, 0, 0, 0, 128]])
def test_a_label_map_holds_an_object_for_each_index(palette):
    indices = ONES * np.where(X < 80, 1, 3).astype(np.uint8)
    png = saved(indices, palette=palette)
    assert mask_indices(MaskPrompt(png=png)) == [1, 3]
    assert np.array_equal(read_mask(MaskPrompt(png=png, index=3), frames()), indices == 3)
    with pytest.raises(ResultError, match="no pixel with index 2"):
        read_mask(MaskPrompt(png=png, index=2), frames())


def test_a_label_map_may_choose_the_background():
    assert np.array_equal(read_mask(MaskPrompt(png=mask_text(~THING)), frames()), ~THING)


def test_white_may_hold_much_of_the_border_or_all_of_the_frame():
    for mask in (Y > 65, Y >= 0):
        assert np.array_equal(read_mask(MaskPrompt(png=saved(mask)), frames()), mask)


@pytest.mark.parametrize(
    ("pixels", "words"),
    [
        (Y < 0, "is empty"),
        (np.ones((180, 120), bool), "is 120×180"),
        (Y > 35, "either side: its painted part holds 5.% of the frame's border"),
        (PHOTO, "no flat background"),
    ],
)
def test_unusable_masks_say_why(pixels, words):
    with pytest.raises(ResultError, match=words):
        read_mask(MaskPrompt(png=saved(pixels)), frames())


def test_huge_masks_are_refused_by_their_headers():
    png = saved(np.zeros((5400, 8100), bool))[:200]  # No picture is left to decode.
    assert check_masks([MaskPrompt(png=png)], frames()) == 5400 * 8100
    with pytest.raises(ResultError, match="pixels together"):
        check_masks([MaskPrompt(png=png)] * 64, frames())
