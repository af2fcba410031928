import cv2
import numpy as np
import pytest
from av import VideoFrame
from scipy.ndimage import distance_transform_edt, gaussian_filter

from segcore.evaluation.sample import Motion, Sprite, ellipse, flat, photo
from segcore.evaluation.soft_scenes import SoftScene, hairy
from segcore.objects.matting.alpha import soft_alpha
from segcore.objects.matting.foreground import foreground
from segcore.objects.matting.laplacian import smooth_alpha
from segcore.objects.matting.steadying import Matted, steady_alpha
from segcore.objects.matting.trimap import BACKGROUND, FOREGROUND, UNKNOWN, nearest

SIZE = (220, 160)
GREEN = flat((40, 190, 70), SIZE)


def hair(wispy=False):
    return hairy(photo("chelsea", (140, 140)), (215, 170, 110), 16, Motion((110, 80)), wispy)


def subsampled(rgb):
    return (
        VideoFrame.from_ndarray(rgb, "rgb24").reformat(format="yuv420p").to_ndarray(format="rgb24")
    )


def error_ratio(alpha, mask, truth):
    feathers = (gaussian_filter(mask * 1.0, sigma) for sigma in (0, 0.5, 0.75, 1, 1.5, 2, 3, 4))
    return np.abs(alpha / 255 - truth).sum() / min(np.abs(each - truth).sum() for each in feathers)


@pytest.mark.parametrize("stored", [np.copy, subsampled])
@pytest.mark.parametrize("wispy", [False, True])
def test_hair_has_half_the_error_of_the_best_feather(wispy, stored):
    background = flat((70, 110, 190), SIZE) if wispy else photo("rocket", SIZE)
    rgb, truth, _ = SoftScene(background, hair(wispy), noise=1).render(0)
    mask = gaussian_filter(truth, 2) > 0.5  # A tracker gives no strands.
    assert error_ratio(soft_alpha(stored(rgb), mask), mask, truth) < 0.5


@pytest.mark.parametrize(("shutter", "stored"), [(0.4, np.copy), (0.8, np.copy), (0.8, subsampled)])
def test_motion_blur_has_half_the_error_of_the_best_feather(shutter, stored):
    cat = Sprite(photo("chelsea", (110, 100)), Motion((90, 80), (20, 3)), ellipse((110, 100)))
    scene = SoftScene(photo("brick", SIZE, (150, 190, 255)), cat, shutter, noise=1)
    masks = [scene.render(t)[1] > 0.5 for t in range(3)]
    rgb, truth, _ = scene.render(1)
    assert error_ratio(soft_alpha(stored(rgb), masks[1], masks), masks[1], truth) < 0.5


@pytest.mark.parametrize("softness", [0.4, 3])
def test_an_edge_is_as_soft_as_the_picture_shows_it_however_fast_it_moves(softness):
    y, x = np.indices(SIZE[::-1])
    masks = [np.hypot(x - centre, y - 80) < 45 for centre in (90, 110, 130)]
    truth = gaussian_filter(masks[1] * 1.0, softness)
    rgb = np.rint(GREEN + truth[..., None] * (np.array([200, 60, 90]) - GREEN)).astype(np.uint8)
    alpha = soft_alpha(rgb, masks[1], masks if softness < 1 else ())
    assert np.abs(alpha / 255 - truth).max() < 0.15


def test_where_colours_say_nothing_the_mask_stands():
    mask = np.pad(ellipse((100, 90)), 30)
    alpha = soft_alpha(np.full((*mask.shape, 3), 120, np.uint8), mask)
    assert (alpha[distance_transform_edt(mask) > 3] == 255).all()
    assert not alpha[distance_transform_edt(~mask) > 3].any()


def test_the_screens_green_is_taken_out_of_the_edge():
    rgb, truth, colours = SoftScene(GREEN, hair()).render(0)
    rgb = subsampled(rgb)
    before = rgb.copy()
    alpha = soft_alpha(rgb, truth > 0.5)
    clean = foreground(rgb, alpha).astype(int)
    edge = (alpha > 25) & (cv2.erode(alpha, np.ones((5, 5), np.uint8)) < 255)
    greenness = [(each[..., 1] > each[..., ::2].max(2))[edge].mean() for each in (rgb, clean)]
    assert greenness[0] > 0.2
    assert greenness[1] < 0.01
    assert np.abs(clean - colours)[edge & (truth > 0.1)].mean() < 12
    assert np.array_equal(rgb, before)
    assert np.array_equal(clean[60:100, 90:130], rgb[60:100, 90:130])


@pytest.mark.parametrize(("wall", "opens"), [((40, 190, 70), True), ((200, 205, 210), False)])
def test_a_gap_that_the_mask_closed_opens_on_a_screen_but_not_on_a_wall(wall, opens):
    mask = np.pad(ellipse((140, 110)), ((25, 25), (40, 40)))
    rgb = np.where(mask[..., None], photo("chelsea", SIZE), flat(wall, SIZE))
    rgb[70:85, 100:115] = wall
    assert (soft_alpha(rgb, mask)[72:83, 102:113] == (0 if opens else 255)).all()


def test_steadying_drops_a_bump_that_one_frame_has_and_follows_motion():
    cat = Sprite(photo("chelsea", (110, 100)), Motion((90, 80), (4, 1)), ellipse((110, 100)))
    frames = map(SoftScene(GREEN, cat, noise=1).render, range(5))
    mattes = [Matted(rgb, np.rint(255 * alpha).astype(np.uint8)) for rgb, alpha, _ in frames]
    rgb, truth = mattes.pop(2)
    bumpy = cv2.circle(truth.copy(), (151, 82), 4, 255, -1)
    assert np.abs(bumpy.astype(int) - truth).max() == 255
    assert np.abs(steady_alpha(Matted(rgb, bumpy), mattes).astype(int) - truth).max() < 50


def test_closed_form_matting_solves_its_equations():
    """Against the Laplacian as Levin, Lischinski and Weiss write it."""
    random = np.random.default_rng(0)
    picture, estimate = random.integers(0, 256, (9, 10, 3), np.uint8), random.uniform(0.3, 0.7, 90)
    places = np.arange(90).reshape(9, 10)
    laplacian = np.zeros((90, 90))
    for window in np.lib.stride_tricks.sliding_window_view(places, (3, 3)).reshape(-1, 9):
        colours = picture.reshape(-1, 3)[window] - picture.reshape(-1, 3)[window].mean(0)
        affinity = colours @ np.linalg.inv(colours.T @ colours + 2 * np.eye(3)) @ colours.T
        laplacian[np.ix_(window, window)] += np.eye(9) - 1 / 9 - affinity
    free, weights = places[2:-2, 2:-2].ravel(), np.full(30, 0.5, np.float32)
    solved = estimate.copy()
    solved[free] = smooth_alpha(picture, np.float32(estimate).reshape(9, 10), free, weights)
    assert (laplacian @ solved)[free] == pytest.approx(0.5 * (estimate - solved)[free], abs=0.01)


def test_nearest_pixels_are_those_of_the_distance_transform():
    y, x = np.indices((60, 80))
    trimap = np.select([np.hypot(x - 30, y - 25) < 9, x > 70], [FOREGROUND, BACKGROUND], UNKNOWN)
    found = nearest(trimap.astype(np.uint8), np.flatnonzero(trimap == UNKNOWN), FOREGROUND)
    distances = np.hypot(found % 80 - x, found // 80 - y)
    exact = distance_transform_edt(trimap != FOREGROUND)
    assert np.abs(distances - exact)[x <= 70].max() < 0.5
    assert (found[x > 70] == -1).all()


@pytest.mark.filterwarnings("error")
def test_specks_of_the_screen_alone_leave_nothing():
    specks = np.zeros(SIZE[::-1], bool)
    specks[::9, ::9] = True
    assert not soft_alpha(GREEN, specks, [specks] * 3).any()


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1), (2, 2), (5, 4), (40, 50)])
def test_any_size_and_any_mask(shape):
    random = np.random.default_rng(0)
    rgb = random.integers(0, 256, (*shape, 3), np.uint8)
    masks = list(random.random((3, *shape)) < 0.5)
    matted = Matted(rgb, soft_alpha(rgb, masks[1], masks))
    alpha = steady_alpha(matted, [matted])
    assert np.abs(alpha.astype(int) - matted.alpha).max() <= 8
    assert foreground(rgb, alpha).shape == rgb.shape
