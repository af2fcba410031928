import numpy as np
import pytest
from PIL import Image, ImageFilter

from segcore.evaluation.truth import Timeline, TruthError, open_truth

IDS = np.uint8([[0, 0, 1, 1, 2, 2]] * 4)
COLOURS = np.uint8([(0, 0, 0), (128, 0, 0), (0, 128, 0)])
FOUR = Timeline(range(4), True, ((6, 4),))


def save(folder, names, image=None):
    for name in names.split():
        (folder / name).parent.mkdir(exist_ok=True)
        (image or Image.fromarray(IDS)).save(folder / name, "PNG")


def with_palette(ids, colours):
    image = Image.fromarray(np.uint8(ids))
    image.putpalette(np.uint8(colours).tobytes())
    return image


@pytest.mark.parametrize(
    ("names", "frames"),
    [
        ("00000.png 00002.png", [0, 2]),
        ("2.png 3.png", [2, 3]),
        ("frame_1.png frame_2.png frame_3.png frame_4.png", [0, 1, 2, 3]),
        ("2.png 4.png", [1, 3]),
        ("E5_8_v2.PNG E5_9_v2.PNG E5_10_v2.PNG E5_11_v2.PNG", [0, 1, 2, 3]),
        ("кадр3.png", [3]),
    ],
)
def test_names_give_frames(tmp_path, names, frames):
    save(tmp_path, names)
    (tmp_path / "._00001.png").write_bytes(b"a resource fork")
    (tmp_path / "Thumbs.db").touch()
    [files] = open_truth(tmp_path, FOUR).annotators
    assert {frame: path.name for frame, path in files.items()} == dict(
        zip(frames, names.split(), strict=True)
    )


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("1.png 2.png", "--first-number"),
        ("0.png 7.png", "7.png is outside the video"),
        ("mask.png", "no frame number"),
        ("0.png 0_mask.png 2.png", "both frame 0"),
        ("0.png 0(1).png", "not named like"),
        ("obj1_0.png obj2_0.png obj1_2.png", "Several numbers"),
        ("0.jpg", "no PNG files"),
    ],
)
def test_doubtful_names_are_refused_with_the_cause(tmp_path, names, message):
    save(tmp_path, names)
    with pytest.raises(TruthError, match=message):
        open_truth(tmp_path, FOUR)


def test_numbers_are_those_of_the_source_when_the_result_has_only_some_frames(tmp_path):
    save(tmp_path, "1.png 11.png 12.png 15.png 40.png")
    part = Timeline([10, 12, 14], False, FOUR.sizes)
    [files] = open_truth(tmp_path, part, first_number=1).annotators
    assert files == {0: tmp_path / "11.png", 2: tmp_path / "15.png"}
    with pytest.raises(TruthError, match="No file"):
        open_truth(tmp_path, part, first_number=100)


def test_subfolders_are_annotators_who_share_one_numbering(tmp_path):
    save(tmp_path, "a/0.png a/1.png b/1.png")
    truth = open_truth(tmp_path, FOUR)
    assert [list(truth.read(frame)) for frame in range(3)] == [[0], [0, 1], []]


@pytest.mark.parametrize(
    ("image", "values"),
    [
        (Image.fromarray(IDS * np.uint16(300)), [0, 300, 600]),
        (with_palette(IDS, COLOURS), [0, 1, 2]),
        (with_palette(2 - IDS, [(200,) * 3, (100,) * 3, (0,) * 3]), [0, 100, 200]),
        (Image.fromarray(IDS).convert("RGB"), [0, 1, 2]),
        (Image.fromarray(IDS).convert("LA"), [0, 1, 2]),
        (Image.fromarray(IDS > 0), [0, 255, 255]),
    ],
)
def test_each_kind_of_png_keeps_its_values(tmp_path, image, values):
    save(tmp_path, "0.png", image)
    assert np.array_equal(open_truth(tmp_path, FOUR).read(0)[0], np.array(values)[IDS])


def test_colours_decide_where_each_file_has_its_own_palette(tmp_path):
    save(tmp_path, "0.png", with_palette(IDS, COLOURS))
    save(tmp_path, "1.png", with_palette(2 - IDS, COLOURS[::-1]))
    save(tmp_path, "2.png", Image.fromarray(COLOURS[IDS]))
    truth = open_truth(tmp_path, FOUR)
    first, *others = (truth.read(frame)[0] for frame in range(3))
    assert np.array_equal(first == 0, IDS == 0)
    assert len(np.unique(first)) == 3
    assert (first == others).all()


def test_a_black_mask_on_a_transparent_ground_is_an_object(tmp_path):
    save(tmp_path, "0.png", Image.fromarray(np.dstack([0 * IDS, np.uint8(255) * (IDS == 1)])))
    assert np.array_equal(open_truth(tmp_path, FOUR).read(0)[0] != 0, IDS == 1)


def test_void_comes_from_the_caller_or_from_clip_json(tmp_path):
    save(tmp_path, "truth/0.png")
    assert open_truth(tmp_path / "truth", FOUR).void is None
    (tmp_path / "clip.json").write_text('{"kind": "regions", "void": 2}', "utf-8-sig")
    assert open_truth(tmp_path / "truth", FOUR).void == open_truth(tmp_path, FOUR).void == 2
    assert open_truth(tmp_path / "truth", FOUR, void=0).void == 0


def test_a_wrong_size_a_soft_mask_and_a_broken_file_are_named(tmp_path):
    disc = Image.fromarray(np.uint8(255) * (np.hypot(*np.indices((60, 60)) - 30) < 20))
    save(tmp_path, "0.png", disc.filter(ImageFilter.GaussianBlur(1)))
    with pytest.raises(TruthError, match=r"0\.png is 60×60, and not 6×4"):
        open_truth(tmp_path, FOUR)
    truth = open_truth(tmp_path, Timeline(range(4), True, ((60, 60),)))
    with pytest.raises(TruthError, match="blurred"):
        truth.read(0)
    (tmp_path / "0.png").write_bytes((tmp_path / "0.png").read_bytes()[:200])
    with pytest.raises(TruthError, match="not a readable PNG"):
        truth.read(0)
