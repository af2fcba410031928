"""Orientation, size, colour, transparency and interlacing."""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from segcore.video.probe import probe
from segcore.video.reader import VideoReader
from segcore.video.writer import Encoder
from tests.video.footage import numbered, numbers, read, texture, write

LOSSLESS = {"codec": "libx264rgb", "layout": "rgb24", "options": {"qp": "0"}}
BT601, BT709, BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_all_eight_orientations(tmp_path, quarters, mirrored):
    stored = texture(1)
    path = write(
        tmp_path / "clip",
        [stored],
        prepare=lambda stream: stream.set_display_rotation(90 * quarters, hflip=mirrored),
        **LOSSLESS,
    )
    shown = np.rot90(stored, quarters)[:, :: -1 if mirrored else 1]
    (frame,) = read(path)
    assert (probe(path).height, probe(path).width) == shown.shape[:2]
    assert np.array_equal(frame.rgb(), shown)
    assert frame.rgb().flags.c_contiguous
    half = (shown.shape[1] // 2, shown.shape[0] // 2)
    expected = cv2.resize(shown, half, interpolation=cv2.INTER_AREA)
    assert np.abs(frame.rgb(half).astype(int) - expected).mean() < 3


@pytest.mark.parametrize(("degrees", "size"), [(0, (128, 64)), (90, (64, 128))])
def test_pixel_aspect_stretches_the_stored_width(tmp_path, degrees, size):
    def anamorphic(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        stream.set_display_rotation(degrees)

    (frame,) = read(write(tmp_path / "clip", [numbered(77)], prepare=anamorphic))
    assert frame.rgb().shape == (size[1], size[0], 3)
    assert degrees or numbers([frame]) == [77]


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (5, 1), (33, 17)])
def test_odd_and_tiny_sizes(tmp_path, size):
    picture = np.full((size[1], size[0], 3), (200, 90, 30), np.uint8)
    frames = read(write(tmp_path / "clip", [picture] * 2, "webm"))
    assert [frame.rgb().shape for frame in frames] == [picture.shape] * 2
    assert np.abs(frames[1].rgb().astype(int) - picture).max() <= 4
    assert np.abs(frames[1].rgb((64, 48)).astype(int) - picture[0, 0]).max() <= 4


def test_max_size_bounds_the_longer_side_and_never_enlarges(tmp_path):
    path = write(tmp_path / "clip", 2)
    assert read(path, max_size=48)[0].rgb().shape == (32, 48, 3)
    assert read(path, max_size=500)[0].rgb().shape == (64, 96, 3)


@pytest.mark.parametrize("layout", ["yuv420p", "yuvj422p", "yuv444p", "yuv420p10le"])
@pytest.mark.parametrize("size", [(200, 120), (133, 75), (40, 24)])
def test_small_pictures_are_area_averages(tmp_path, layout, size):
    def tag(stream):
        stream.codec_context.colorspace = 1

    (frame,) = read(
        write(tmp_path / "clip", [texture(0, (400, 240), 60)], layout=layout, prepare=tag)
    )
    expected = cv2.resize(frame.rgb(), size, interpolation=cv2.INTER_AREA)
    assert np.abs(frame.rgb(size).astype(int) - expected).mean() < 2.5


def test_a_change_of_size_is_scaled_to_the_first(tmp_path):
    sizes = [(96, 64), (192, 144), (48, 32)]
    parts = [
        write(tmp_path / "part", [numbered(3 * i + j, size) for j in range(3)], "h264").read_bytes()
        for i, size in enumerate(sizes)
    ]
    (tmp_path / "clip").write_bytes(b"".join(parts))
    frames = read(tmp_path / "clip")
    assert {frame.rgb().shape for frame in frames} == {(64, 96, 3)}
    assert numbers(frames) == list(range(9))


def coded(path, signal, weights, *, full=False, bits=8, size=(32, 32), **tags):
    """A lossless video of one R'G'B' signal in [0, 1], converted by the textbook formula."""
    red, blue = weights
    luma = np.dot(signal, (red, 1 - red - blue, blue))
    chroma = np.array([(signal[2] - luma) / (2 - 2 * blue), (signal[0] - luma) / (2 - 2 * red)])
    levels = [255 * luma, *(128 + 255 * chroma)] if full else [16 + 219 * luma, *128 + 224 * chroma]
    layout = "yuv420p" if bits == 8 else "yuv420p10le"
    frame = av.VideoFrame(*size, layout)
    for plane, level in zip(frame.planes, levels, strict=True):
        samples = np.frombuffer(plane, np.uint8 if bits == 8 else np.uint16)
        samples[:] = round(level * 2 ** (bits - 8))

    def tag(stream):
        for name, value in {**tags, "color_range": 2 if full else 1}.items():
            setattr(stream.codec_context, name, value)

    write(path, [frame], layout=layout, options={"qp": "0"}, prepare=tag)
    return read(path)[0]


@pytest.mark.parametrize("bits", [8, 10])
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(("weights", "matrix"), [(BT601, 6), (BT709, 1)])
def test_matrix_range_and_depth(tmp_path, weights, matrix, full, bits):
    colour = np.array([30, 200, 90])
    frame = coded(tmp_path / "clip", colour / 255, weights, full=full, bits=bits, colorspace=matrix)
    for size in (None, (10, 6)):
        assert np.abs(frame.rgb(size) - colour).max() <= 3


@pytest.mark.parametrize(("size", "weights"), [((720, 576), BT601), ((1280, 720), BT709)])
def test_an_untagged_matrix_follows_the_size_as_in_players(tmp_path, size, weights):
    colour = np.array([30, 200, 90])
    frame = coded(tmp_path / "clip", colour / 255, weights, size=size)
    assert np.abs(frame.rgb() - colour).max() <= 3


@pytest.mark.parametrize("layout", ["gray", "gray16le"])
def test_grey(tmp_path, layout):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (4, 1))
    source = av.VideoFrame.from_ndarray(ramp if layout == "gray" else ramp * np.uint16(257), layout)
    (frame,) = read(write(tmp_path / "clip", [source], "mkv", codec="ffv1", layout=layout))
    assert np.abs(frame.rgb().astype(int) - ramp[..., None]).max() <= 1
    assert frame.opaque() is None


def pq(nits):
    power = (nits / 10_000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def hlg(nits):
    luminance = np.dot(nits, (0.2627, 0.6780, 0.0593)) / 1000
    scene = nits / 1000 * luminance ** (-0.2 / 1.2)
    upper = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)


def linear_bt2020(colour):
    """An sRGB colour as light, by the matrix of ITU-R BT.2087."""
    matrix = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    return matrix @ ((np.array(colour) / 255 + 0.055) / 1.055) ** 2.4


@pytest.mark.parametrize(("curve", "transfer"), [(pq, 16), (hlg, 18)])
def test_hdr_keeps_ordinary_colours_and_rolls_off_highlights(tmp_path, curve, transfer):
    def shown(light):
        tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer}
        frame = coded(tmp_path / "clip", curve(203 * light), BT2020, bits=10, **tags)
        assert np.abs(frame.rgb((8, 8))[4, 4].astype(int) - frame.rgb()[9, 9]).max() <= 1
        return frame.rgb()[9, 9].astype(int)

    for colour in [(118, 118, 118), (30, 30, 30), (170, 50, 40), (60, 150, 70), (50, 70, 160)]:
        assert np.abs(shown(linear_bt2020(colour)) - colour).max() <= 5
    white, bright, peak = (shown(np.full(3, times))[0] for times in (1.0, 2.0, 4.92))
    assert 215 <= white < bright < peak == 255
    assert probe(tmp_path / "clip").hdr


def test_a_wide_gamut_without_hdr_is_brought_to_srgb(tmp_path):
    colour = (60, 190, 70)
    signal = 1.055 * linear_bt2020(colour) ** (1 / 2.4) - 0.055
    frame = coded(tmp_path / "clip", signal, BT2020, bits=10, colorspace=9, color_primaries=9)
    assert np.abs(frame.rgb().astype(int) - colour).max() <= 3


@pytest.mark.parametrize("kind", ["vp9", "prores"])
def test_transparent_pixels_are_masked_and_blank(tmp_path, kind):
    rgba = np.full((32, 48, 4), (200, 90, 30, 255), np.uint8)
    rgba[:, :16, 3] = 0
    with Encoder(tmp_path / "clip", kind, (48, 32), 25) as encoder:
        encoder.write(rgba, 0, 0.04)
    (frame,) = read(tmp_path / "clip")
    assert probe(tmp_path / "clip").has_alpha
    assert np.array_equal(frame.opaque(), rgba[..., 3] > 0)
    assert np.abs(frame.rgb().astype(int) - rgba[..., :3] * (rgba[..., 3:] > 0)).max() <= 4
    assert read(tmp_path / "clip", max_size=24)[0].opaque().sum() == 16 * 16


@pytest.mark.parametrize("kind", ["ts", "mxf"])
def test_interlaced_frames_lose_their_comb(tmp_path, kind):
    def field(step):
        picture = np.full((64, 320, 3), 30, np.uint8)
        picture[:, 4 * step : 4 * step + 40] = 220
        return picture

    woven = [field(2 * number) for number in range(30)]
    for number, picture in enumerate(woven):
        picture[1::2] = field(2 * number + 1)[1::2]
    path = write(tmp_path / "clip", woven, kind, options={"flags": "+ildct+ilme"})
    frames = read(path)
    assert probe(path).interlaced
    assert [frame.time for frame in frames] == [Fraction(number, 25) for number in range(30)]
    for frame in frames[1:-1]:
        comb = np.abs(np.diff(frame.rgb()[4:-4].astype(int), axis=0)).mean()
        assert comb < 0.2 * np.abs(np.diff(woven[5].astype(int), axis=0)).mean()
    for first in range(9, 26):
        assert np.array_equal(read(path, first)[0].rgb(), frames[first].rgb())


def test_threads_may_convert_the_same_frames(tmp_path):
    with VideoReader(write(tmp_path / "clip")) as reader:
        frames = list(reader.frames())
    with ThreadPoolExecutor(4) as pool:
        shared = list(pool.map(lambda frame: frame.rgb((50, 30)), np.repeat(frames, 4)))
    assert np.array_equal(shared, np.repeat([frame.rgb((50, 30)) for frame in frames], 4, axis=0))


def test_what_the_stream_crops_is_left_out(tmp_path):
    options = {"qp": "0", "x264-params": "crop-rect=6,4,2,0"}
    (frame,) = read(write(tmp_path / "clip", [texture(1)], **LOSSLESS | {"options": options}))
    assert np.array_equal(frame.rgb(), texture(1)[4:, 6:-2])
