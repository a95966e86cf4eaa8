from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from egotsr_ros.data.pairs import choose_pairs


def buckets(pairs, kind):
    return Counter(pair.bucket for pair in pairs if pair.kind == kind)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.integers(0, 30), min_size=1, max_size=5), st.integers(0, 5), st.booleans())
def test_every_pair_is_what_its_bucket_says(lengths, first, annotated):
    index = [0] * (first + 4) + [number for number, length in enumerate(lengths) for _ in range(length)]
    index = index if annotated else [-1] * len(index)
    last = len(index) - 1
    pairs = choose_pairs(first, last, index, "seed")

    assert 0 < len(set(pairs)) == len(pairs) <= 4 * (last - first + 1) + 22
    for forward, inverse in zip(pairs[::2], pairs[1::2], strict=True):
        assert first <= forward.img1 < forward.img2 <= last
        assert (inverse.img1, inverse.img2, inverse.bucket) == (forward.img2, forward.img1, forward.bucket)
        assert (forward.label, inverse.label) == ("img2", "img1")
        distance = forward.img2 - forward.img1
        steps = index[forward.img2] - index[forward.img1]
        if forward.kind == "short":
            assert steps == 0
            assert forward.bucket == ("1-4" if distance < 5 else "12+" if distance >= 12 else str(distance))
        else:
            assert forward.bucket == ("intra", "inter", "multi")[min(steps, 2)]
        if not annotated:
            assert (forward.kind == "long") == (distance > (last - first) / 4)


def test_buckets_and_kinds_are_balanced():
    pairs = choose_pairs(0, 119, [0] * 40 + [1] * 40 + [2] * 40, "seed")
    assert buckets(pairs, "short") == dict.fromkeys(["5", "6", "7", "8", "9", "10", "11", "12+"], 30)
    assert buckets(pairs, "long") == dict.fromkeys(["intra", "inter", "multi"], 80)


@pytest.mark.parametrize(("frames", "expected"), [(30, {"5", "6", "7"}), (18, {"1-4"})])
def test_brief_episodes_still_give_short_pairs(frames, expected):
    assert set(buckets(choose_pairs(0, frames - 1, [-1] * frames, "seed"), "short")) == expected


def test_the_seed_decides_the_pairs():
    one, again, other = (choose_pairs(0, 59, [-1] * 60, seed) for seed in ("a", "a", "b"))
    assert one == again != other


def test_the_count_is_linear_in_the_length():
    assert len(choose_pairs(0, 19_999, [-1] * 20_000, "seed")) == 80_000


def test_frames_on_one_level_are_never_paired():
    level = [*range(10), *[10] * 30, *range(11, 21)]
    pairs = choose_pairs(0, 49, [-1] * 50, "seed", [level])
    assert len(pairs) > 150
    assert all(level[pair.img1] != level[pair.img2] for pair in pairs)
