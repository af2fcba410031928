from segcore.pipeline.windows import WindowSpan, next_windows


def test_a_shot_of_a_window_and_a_half_is_grouped_whole():
    assert next_windows(0, [0, 8, 16], 20, 2) == [WindowSpan(0, 0, 20, 20)]


def test_a_longer_shot_is_decided_with_a_look_ahead_and_a_block_of_context():
    assert next_windows(0, [0, 8, 16, 24, 30], 33, 2) == [
        WindowSpan(0, 0, 16, 24),
        WindowSpan(8, 16, 33, 33),
    ]


def test_a_window_waits_until_its_look_ahead_is_known_to_be_whole():
    assert next_windows(0, [0, 8, 16], None, 2) == []
