import json
import shutil

import numpy as np
import pytest
from support.commands import egotsr
from support.outputs import metrics, rows
from support.recipes import change_recipe
from support.recordings import write_video
from support.scenes import contents, crossing, picture, write_takes

from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.workflows.audit import audit

WAY = crossing(moving=24)
PLANTED = {
    20: ("reversed", WAY[::-1]),
    21: ("cut short", WAY[:16]),
    22: ("frozen", WAY[:16] + WAY[16:17] * 24 + WAY[16:]),
    23: ("retries", WAY[:22] + WAY[22:8:-1] + WAY[8:]),
    24: ("frozen", WAY[:1] * 20),
    25: ("mislabelled", WAY[:1] * 9 + WAY),
    26: ("failed", WAY[:1] * 12 + WAY[:14]),
}


@pytest.fixture(scope="module")
def audited(tmp_path_factory, tiny):
    """Two folders, of which the second numbers its episodes from 0 again."""
    root = tmp_path_factory.mktemp("audit")
    first, second = write_takes(root / "first", 12), root / "second"
    for number, (_, positions) in PLANTED.items():
        write_video(first / f"take_{number}.mp4", list(map(picture, positions)), 3)
    (first / "take_27.mp4").write_bytes(b"not a video")
    copied = [
        np.repeat(np.repeat(one.image, 2, 0), 2, 1) for one in open_episodes(first / "take_3.mp4")[0].frames()
    ]
    write_video(second / "take_0.mp4", copied, 3)
    write_video(second / "take_1.mp4", [picture(at) for at in WAY[:1] * 15 + WAY], 3)
    (root / "notes.csv").write_text(
        "episode,task,outcome\nfirst/take_25,<i>open it,\nfirst/take_26,,failure\n"
    )
    before = contents(first)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("egotsr_ros.calibration.cross_validation.HEAD_BASE", str(tiny("dinov2")))
        change_recipe(patch, shift=0.02, max_steps=500)
        assert egotsr("audit", first, second, "--annotations", root / "notes.csv", "--out", root / "out") == 0
    assert contents(first) == before
    return root / "out"


def test_each_planted_fault_is_named_and_no_good_episode(audited):
    table = rows(audited / "audit.csv")
    expected = {f"first/take_{number}": kind for number, (kind, _) in PLANTED.items()}
    expected |= {"first/take_27": "unreadable", "second/take_0": "duplicate"}
    assert {row["episode"]: row["fault"] for row in table if row["verdict"] != "keep"} == expected
    assert [row["verdict"] for row in table] == ["drop"] * 9 + ["keep"] * 13


def test_each_source_has_its_own_list_to_keep(audited):
    assert [(audited / f"keep-{n}.txt").read_text() for n in (1, 2)] == ["0-11\n", "1\n"]
    assert json.loads((audited / "keep-1.json").read_text()) == list(range(12))
    first = metrics(audited)["keep"][0]
    assert len(open_episodes(first["sources"], Selection(episodes=first["episodes"]))) == 12


def test_the_page_has_frames_for_all_that_have_any_and_nothing_else_is_left(audited):
    page = (audited / "report.html").read_text(encoding="utf-8")
    assert page.count('class="frames"') == 21 and "<i>" not in page and "&lt;i&gt;open it" in page
    assert len(list(audited.iterdir())) == 7


def test_it_shows_two_kinds_of_ending_and_asks_which_is_the_success(tmp_path, tiny, monkeypatch):
    monkeypatch.setattr("egotsr_ros.calibration.cross_validation.HEAD_BASE", str(tiny("dinov2")))
    monkeypatch.setattr("egotsr_ros.calibration.cross_validation.STEPS_PER_TASK", 0)
    change_recipe(monkeypatch, shift=0.02)
    takes = write_takes(tmp_path / "takes", 5)
    for number in range(6):
        way = [*crossing(moving=20 + number)[:14], *np.linspace(0.4, 0, 5), *[0.0] * 5]
        write_video(takes / f"back_{number}.mp4", list(map(picture, way)), 3)
    found = audit(takes, tmp_path / "out")
    ((first, second),) = (one["kinds"] for one in found["questions"])
    assert sorted(sorted({name[:4] for name in kind}) for kind in (first, second)) == [["back"], ["take"]]
    assert min(len(first), len(second)) >= 4
    assert {one["verdict"] for one in found["episodes"]} == {"unchecked"}
    assert found["keep"][0]["indices"] == list(range(11))
    assert first[0] in found["warnings"][0] and second[0] in found["warnings"][0]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert all(f"<figcaption>{kind[0]}</figcaption>" in page for kind in (first, second))


def test_too_few_episodes_are_refused(tmp_path, capsys):
    takes = write_takes(tmp_path / "takes", 3)
    assert egotsr("audit", takes, "--out", tmp_path / "out") == 2
    shutil.copy(takes / "take_0.mp4", takes / "take_3.mp4")
    assert egotsr("audit", takes, "--out", tmp_path / "out") == 2
    assert capsys.readouterr().err.count("there are 3") == 2 and list(tmp_path.iterdir()) == [takes]


def test_a_folder_of_datasets_that_share_numbers_is_refused(tmp_path, capsys):
    info = {"codebase_version": "v2.1", "fps": 3, "features": {"top": {"dtype": "video"}}}
    for root in (tmp_path / "all" / name for name in "ab"):
        (write_takes(root, 1) / "meta").mkdir()
        (root / "meta/info.json").write_text(json.dumps(info | {"video_path": "take_{episode_index}.mp4"}))
        (root / "meta/episodes.jsonl").write_text('{"episode_index": 0, "tasks": ["go"]}')
    assert egotsr("audit", tmp_path / "all", "--out", tmp_path / "out") == 2
    assert "a source of its own" in capsys.readouterr().err


def test_the_real_resets_are_found(test_data, tmp_path):
    found = audit(test_data / "g1-can", tmp_path / "out")["episodes"]
    assert {one["number"] for one in found if one["fault"] == "reversed"} == {15, 19}
