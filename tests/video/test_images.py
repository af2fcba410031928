"""Stills, and folders and zips of numbered images."""

import io
import os
import struct
import zipfile
import zlib
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

from segcore.errors import VideoError
from segcore.video.probe import Limits, probe
from segcore.video.reader import VideoReader
from tests.video.footage import milliseconds, numbered, numbers, read, texture


def saved(picture, kind="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(picture).save(file, kind, **options)
    return file.getvalue()


def packed(tmp_path, holder, files):
    path = tmp_path / "upload"
    if holder == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return path
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    return path


def refusal(path, **settings):
    with pytest.raises(VideoError) as caught:
        read(path, **settings)
    return caught.value


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "TIFF", "BMP", "PPM", "JPEG2000", "AVIF"])
def test_a_still_is_a_video_of_one_frame(tmp_path, kind):
    picture = texture(2, (95, 63), grain=30)
    (tmp_path / "clip.mp4").write_bytes(saved(picture, kind, quality=95))
    (frame,) = read(tmp_path / "clip.mp4")
    assert np.abs(frame.rgb().astype(int) - picture).mean() < 4
    assert frame.time == 0 < frame.duration


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(tmp_path, kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    (tmp_path / "photo").write_bytes(saved(texture(3, grain=20), kind, exif=exif, quality=95))
    with Image.open(tmp_path / "photo") as image:
        upright = np.array(ImageOps.exif_transpose(image))
    assert np.abs(read(tmp_path / "photo")[0].rgb().astype(int) - upright).mean() < 4


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "I;16", "CMYK"])
def test_colour_modes_of_images(tmp_path, mode):
    image = Image.fromarray(texture(4, grain=20)).convert("L" if mode == "I;16" else mode)
    stored = Image.fromarray(np.array(image) * np.uint16(257)) if mode == "I;16" else image
    stored.save(tmp_path / "photo", "JPEG" if mode == "CMYK" else "PNG", quality=95)
    (frame,) = read(tmp_path / "photo")
    assert np.abs(frame.rgb().astype(int) - np.array(image.convert("RGB"))).mean() < 3
    assert frame.opaque() is None or frame.opaque().all()


@pytest.mark.parametrize("kind", ["PNG", "GIF"])
def test_a_transparent_palette_entry(tmp_path, kind):
    image = Image.fromarray(np.eye(8, dtype=np.uint8), "P")
    image.putpalette([255, 0, 0, 0, 255, 0])
    image.save(tmp_path / "photo", kind, transparency=1)
    assert np.array_equal(read(tmp_path / "photo")[0].opaque(), np.eye(8) == 0)


def test_animated_webp_keeps_its_times_and_transparency(tmp_path):
    alpha = np.full((64, 96), 255, np.uint8)
    alpha[-8:] = 0
    first, *rest = (np.dstack([numbered(number), alpha]) for number in range(4))
    others = list(map(Image.fromarray, rest))
    content = saved(first, "WEBP", save_all=True, append_images=others, duration=[30, 200, 0, 50])
    (path := tmp_path / "clip").write_bytes(content)
    frames = read(path)
    assert (numbers(frames), milliseconds(frames)) == ([0, 1, 2, 3], [0, 30, 230, 330])
    assert np.array_equal(frames[2].opaque(), alpha > 0)
    with VideoReader(path) as reader:
        assert numbers([reader.frame_at(3, 0.33), reader.frame_at(1, 0.03)]) == [3, 1]
    assert refusal(path, limits=Limits(max_pixels=6000)).code == "too_many_pixels"
    path.write_bytes(content[:-100])
    assert "at 0.33 s" in refusal(path).message


def test_what_cameras_add_to_a_photograph_is_ignored(tmp_path):
    preview = Image.fromarray(numbered(9))
    several = saved(numbered(5), "MPO", save_all=True, append_images=[preview])
    odd_exif = saved(
        numbered(5), "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0\xff\xff" + bytes(range(99))
    )
    for content in (several, odd_exif, saved(numbered(5), "JPEG", progressive=True) + b"trailer"):
        (tmp_path / "photo").write_bytes(content)
        assert numbers(read(tmp_path / "photo")) == [5]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "BMP"])
def test_a_truncated_still_is_refused(tmp_path, kind):
    content = saved(texture(5), kind)
    (tmp_path / "photo").write_bytes(content[: 2 * len(content) // 3])
    assert refusal(tmp_path / "photo").code == "damaged"


@pytest.mark.parametrize("holder", ["folder", "zip"])
@pytest.mark.parametrize("inside", ["", "Clip 2 – コピー/"])
def test_a_sequence_as_people_pack_it(tmp_path, holder, inside):
    files = {f"{inside}shot_{n}.png": saved(numbered(n)) for n in (10, 9, 1, 100)}
    files[f"{inside}Shot_02.PNG"] = saved(numbered(2, (192, 128)))
    files[f"{inside}cover.jpg"] = saved(numbered(200), "JPEG")
    for litter in ("Thumbs.db", ".DS_Store", "._shot_1.png", "notes 1.txt"):
        files[inside + litter] = files[f"__MACOSX/{inside}._{litter}"] = b"litter"
    path = packed(tmp_path, holder, files)
    frames = read(path)
    assert numbers(frames) == [1, 2, 9, 10, 100]
    assert milliseconds(frames) == [0, 40, 80, 120, 160]
    assert {frame.rgb().shape for frame in frames} == {(64, 96, 3)}
    assert probe(path).frames == 5
    assert numbers(read(path, 1, start=0.08)) == [10, 100]
    with VideoReader(path) as reader:
        assert numbers([reader.frame_at(3, 0.12)]) == [10]


@pytest.mark.parametrize("holder", ["folder", "zip"])
@pytest.mark.parametrize(
    ("names", "code", "words"),
    [
        (["film.mp4"], "not_a_video", "no images"),
        (["left/1.png", "right/1.png"], "bad_archive", "'left/1.png', 'right/1.png'"),
        (["1.jpg", "2.jpg", "1.png", "2.png"], "bad_archive", "'2.jpg', '1.png' to '2.png'"),
        (["1.png", "2.png", "3.png"], "damaged", "at 0.08 s: the image '3.png'"),
    ],
)
def test_unusable_sequences_name_the_cause(tmp_path, holder, names, code, words):
    content = saved(numbered(1))
    files = {name: content[:500] if name == "3.png" else content for name in names}
    error = refusal(packed(tmp_path, holder, files))
    assert (error.code, words in error.message) == (code, True)


@pytest.mark.parametrize("holder", ["folder", "zip"])
@pytest.mark.parametrize("stray", ["0thumb.png", "f000.png", "f001.jpg", "../preview.png"])
def test_a_stray_thumbnail_is_left_out_and_named(tmp_path, holder, stray):
    files = {f"frames/f00{n}.png": saved(numbered(n)) for n in (1, 2, 3, 5)}
    name = os.path.normpath(f"frames/{stray}")
    path = packed(tmp_path, holder, {**files, name: saved(texture(0, (16, 16)))})
    with VideoReader(path, start=0.04) as reader:
        index = reader.plan()
    assert (index.files, index.numbers) == (list(files)[1:], [2, 3, 5])
    left_out, gap = index.warnings
    assert (repr(name) in left_out, "from 3 to 5" in gap) == (True, True)
    frames = read(path, index=index)
    assert (numbers(frames), frames[0].size) == ([2, 3, 5], (96, 64))


@pytest.mark.parametrize(("fps", "rate"), [(12, 12), (23.976, Fraction(24000, 1001))])
def test_the_rate_of_a_sequence_can_be_set(tmp_path, fps, rate):
    path = packed(tmp_path, "zip", {f"{n}.png": saved(numbered(n)) for n in range(5)})
    with VideoReader(path, fps=fps) as reader:
        index = reader.plan()
    assert index.timing().constant_rate == rate
    assert [frame.time for frame in read(path, index=index)] == [
        Fraction(n) / rate for n in range(5)
    ]


def exr(light, half):
    """(H, W, 3 or 4) linear RGB, and alpha."""
    planes = np.ascontiguousarray(light, np.float32)
    layout = "gbrapf32le" if light.shape[2] == 4 else "gbrpf32le"
    encoder = av.CodecContext.create("exr", "w")
    encoder.height, encoder.width, encoder.pix_fmt = *light.shape[:2], layout
    encoder.options = {"format": "half" if half else "float", "compression": "zip1"}
    encoder.time_base = Fraction(1, 25)
    return bytes(encoder.encode(av.VideoFrame.from_ndarray(planes, layout))[0])


@pytest.mark.parametrize("half", [True, False])
@pytest.mark.parametrize("alpha", [None, 0.75])
def test_exr_is_linear_light(tmp_path, half, alpha):
    rgb = texture(3)
    light = np.where(rgb <= 10, rgb / 255 / 12.92, ((rgb / 255 + 0.055) / 1.055) ** 2.4)
    light[0, :3], rgb[0, :3] = [[40] * 3, [-1] * 3, [np.nan] * 3], [[255] * 3, [0] * 3, [0] * 3]
    if alpha:
        light = np.dstack([alpha * light, np.full(light.shape[:2], alpha)])
    frames = read(packed(tmp_path, "folder", {f"a.{n}.exr": exr(light, half) for n in (1, 2)}))
    assert len(frames) == 2
    assert np.abs(frames[1].rgb().astype(int) - rgb).max() <= 1
    assert frames[1].alpha() is None if alpha is None else (frames[1].alpha() == 191).all()


@pytest.mark.parametrize("divisor", [255, 256])
def test_an_8_bit_picture_that_was_put_in_an_exr_as_it_is_keeps_its_look(tmp_path, divisor):
    (tmp_path / "plate").write_bytes(exr(texture(3) / divisor, True))
    assert np.abs(read(tmp_path / "plate")[0].rgb().astype(int) - texture(3)).max() <= 1


def test_an_exr_plate_with_an_empty_alpha_channel_is_opaque(tmp_path):
    (tmp_path / "plate").write_bytes(exr(np.full((8, 8, 4), [1, 1, 1, 0]), True))
    assert read(tmp_path / "plate")[0].rgb().min() == 255


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_each_page_of_a_tiff_is_a_frame(tmp_path, compression):
    pages = [Image.fromarray(numbered(n)) for n in range(4)]
    pages.insert(1, pages[0].resize((12, 8)))
    first, *others = pages
    first.save(tmp_path / "a", "TIFF", save_all=True, append_images=others, compression=compression)
    content = (tmp_path / "a").read_bytes()
    assert numbers(read(tmp_path / "a")) == [0, 1, 2, 3]
    assert milliseconds(read(packed(tmp_path, "zip", {"a.tif": content}), 2, fps=10)) == [200, 300]
    several = packed(tmp_path, "zip", {"1.tif": content, "2.tif": content})
    assert "several pages" in refusal(several).message


@pytest.mark.parametrize("side", [17_000, 30_000])
@pytest.mark.parametrize("limits", [Limits(), Limits(max_pixels=None)])
def test_a_huge_png_is_too_large_and_not_damaged(tmp_path, side, limits):
    content = bytearray(saved(np.zeros((8, 8), np.uint8)))
    struct.pack_into(">II", content, 16, side, side)
    struct.pack_into(">I", content, 29, zlib.crc32(content[12:29]))
    (tmp_path / "huge").write_bytes(content)
    assert refusal(tmp_path / "huge", limits=limits).code == "too_many_pixels"


def test_a_truncated_zip_is_refused(tmp_path):
    path = packed(tmp_path, "zip", {f"{n}.png": saved(numbered(n)) for n in range(3)})
    path.write_bytes(path.read_bytes()[:-100])
    assert refusal(path).code == "damaged"


def test_zip_bombs_are_refused_unopened(tmp_path):
    picture = saved(numbered(1))
    padded = packed(tmp_path, "zip", {"1.png": picture, "2.png": picture + bytes(20 << 20)})
    assert "zip bomb" in refusal(padded).message

    def claiming(packed_size, size):
        content = bytearray(packed(tmp_path, "zip", {"1.png": picture}).read_bytes())
        struct.pack_into("<II", content, content.rindex(b"PK\1\2") + 20, packed_size, size)
        (tmp_path / "upload").write_bytes(content)
        return refusal(tmp_path / "upload")

    assert "limit" in claiming(100, 2**31).message
    assert "overlap" in claiming(10**6, 100).message


def test_flat_uncompressed_images_are_no_bomb(tmp_path):
    black = saved(np.zeros((1080, 1920, 3), np.uint8), "BMP")
    assert len(read(packed(tmp_path, "zip", {"1.bmp": black, "2.bmp": black}))) == 2


@pytest.mark.parametrize("side", [200, 3000])
@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_any_image_past_the_pixel_limit_is_refused(tmp_path, side, kind):
    large = saved(np.zeros((side, side), np.uint8), kind)
    path = packed(tmp_path, "folder", {"1.png": saved(numbered(1)), "2.png": large})
    assert refusal(path, limits=Limits(max_pixels=10_000)).code == "too_many_pixels"


def test_pngs_with_a_colour_profile_do_not_corrupt_the_heap(tmp_path):
    content = saved(np.full((8, 8, 3), 200, np.uint8), icc_profile=bytes(200))
    folder = packed(tmp_path, "folder", {f"{n}.png": content for n in range(200)})
    with VideoReader(folder) as reader:
        assert [frame.rgb().min() for frame in reader.frames()] == [200] * 200
