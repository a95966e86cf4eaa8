"""The page in Chromium. EGOTSR_TEST_BROWSER names another build, and makes its absence a failure."""

import base64
import os
import shutil
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
from support.recordings import EPOCH, camera_messages, number_of, text_message, write_messages

from egotsr_ros.assets import DEMO_EPISODE, DEMO_FAILURE, DEMO_JUDGE
from egotsr_ros.data.images import decode_image
from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.review.judging import Verdict
from egotsr_ros.review.live import serving
from egotsr_ros.review.running import reviewing
from egotsr_ros.workflows.following import Following, Options
from egotsr_ros.workflows.live.cameras import clock, image_message

if not (os.environ.get("EGOTSR_TEST_BROWSER") or shutil.which("chromium")):
    pytest.skip("there is no chromium on PATH", allow_module_level=True)

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    name = os.environ.get("EGOTSR_TEST_BROWSER") or "chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which(name) or name)


@pytest.fixture
def visit(browser):
    """Returns the page of a source, and its board. No test may raise an error in it, or break its policy."""
    errors = []
    with ExitStack() as stack:

        def visit(source, judge=None):
            review = stack.enter_context(reviewing([source], Selection(), judge))
            page = stack.enter_context(browser.new_page(viewport={"width": 1366, "height": 768}))
            page.on("pageerror", lambda error: errors.append(error.stack))
            page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
            page.goto(review.url)
            expect(page.locator("#task")).to_contain_text(" s")
            return page, review.board

        yield visit
    assert not errors


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def point(page, time, lane="#plot"):
    """Return where a time is, while the timeline shows all 20 s."""
    box = page.locator(lane).bounding_box()
    return box["x"] + box["width"] * time / 20, box["y"] + box["height"] / 2


def drag(page, start, end, lane):
    page.mouse.move(*point(page, start, lane))
    page.mouse.down()
    page.mouse.move(*point(page, end, lane), steps=3)
    page.mouse.up()


def frame_in(page, screen):
    page.wait_for_selector(f"{screen} canvas:not([width='0'])", state="attached")
    url = page.locator(f"{screen} canvas").evaluate("canvas => canvas.toDataURL()")
    return number_of(decode_image(base64.b64decode(url.partition(",")[2])))


def test_one_key_marks_and_moves_on_and_the_last_gives_the_command(visit, folder):
    page, _ = visit(day := folder("episode,task\ntake_1,<img src=x>\n"))
    expect(page.locator("#task")).to_have_text("<img src=x> · 20.0 s")
    assert frame_in(page, "#ending") == 199
    press(page, "Control+s", "s", "f", "x")
    expect(page.locator("#steps pre")).to_have_text(f"egotsr teach {day} --task '<img src=x>' --out my-judge")
    rows = ["episode,task,outcome", "take_1,<img src=x>,success", "take_2,,failure", "take_3,,exclude"]
    assert (day / "annotations.csv").read_text().splitlines() == rows
    press(page, "z", "z")
    expect(page.locator("#name")).to_have_text("take_2")
    expect(page.locator("#count")).to_have_text("1 of 3 marked")
    assert [one.outcome_known for one in open_episodes(day)] == [True, False, False]


def test_ends_and_subtasks_are_dragged_and_attempts_split_and_joined(visit, folder):
    page, _ = visit(day := folder("episode,subtask,end\ntake_1,pick,8\ntake_1,place,\n", ["take_1"]))
    drag(page, 8, 10, "#subtasks")
    expect(page.locator("#saved")).to_have_text("All changes saved")
    page.mouse.click(*point(page, 14, "#subtasks"))
    page.keyboard.type("=fix sox\n")
    expect(page.locator("#subtasks span")).to_have_text(["pick", "=fix sox"])
    drag(page, 19.95, 17.05, "#plot")
    expect(page.locator("#task")).to_contain_text("17.")
    page.mouse.click(*point(page, 4))
    press(page, "c")
    expect(page.locator("#list span")).to_have_text(["take_1/0", "take_1/1"])
    press(page, "j", "t")
    expect(page.locator("#list span")).to_have_text(["take_1"])
    page.locator("#subtasks input").press("Escape")
    page.mouse.click(*point(page, 2))
    press(page, "t")
    page.locator("#subtasks input").fill("lift")
    press(page, "Enter")
    expect(page.locator("#subtasks span")).to_have_text(["pick", "lift", "=fix sox"])
    expect(page.locator("#saved")).to_have_text("All changes saved")
    (episode,) = open_episodes(day)
    assert [step.text for step in episode.subtasks] == ["pick", "lift", "=fix sox"]
    assert [step.end for step in episode.subtasks] == pytest.approx([2, 10, 17.05], abs=0.04)
    page.reload()
    assert frame_in(page, "#ending") == 170


def test_verdicts_reorder_what_is_to_come_and_never_the_attempt_on_show(visit, folder):
    page, board = visit(day := folder())
    curve = [(0.0, 0.0, "ADVANCING", "pick"), (4.0, 1.0, "DONE", "pick")]
    for name, start, doubt in (
        ("take_1", 1, 0.1),
        ("take_1", 8, 0.7),
        ("take_2", 0, 0.2),
        ("take_3", 0, 0.9),
    ):
        board.hear(Verdict(name, start, 4 if start else 20, bool(start), "success", "", doubt, curve))
    board.hear("")
    expect(page.locator("#list span")).to_have_text(["take_1", "take_3", "take_2"])
    expect(page.locator("#held")).to_contain_text("cuts (2)")
    press(page, "Enter")
    expect(page.locator("#list span")).to_have_text(["take_1/1", "take_3", "take_2", "take_1/0"])
    assert not (day / "annotations.csv").exists()
    press(page, "f")
    expect(page.locator("#saved")).to_have_text("All changes saved")
    assert [one.outcome_known for one in open_episodes(day)] == [False, True, False, False]


def test_a_mark_that_was_not_saved_is_taken_back_and_stays_reported(visit, folder):
    page, _ = visit(day := folder())
    (day / "annotations.csv").write_text("episode,outcome\ntake_3,perhaps\n")
    press(page, "s")
    expect(page.locator("#problem")).to_contain_text("The mark of take_1 was not saved")
    (day / "annotations.csv").unlink()
    press(page, "f")
    expect(page.locator("#saved")).to_have_text("1 not saved")
    expect(page.locator("#count")).to_have_text("1 of 3 marked")
    press(page, "f")
    expect(page.locator("#name")).to_have_text("take_1")


def test_a_judge_cuts_a_shift_and_the_page_saves_the_very_attempts_that_it_judged(visit, tmp_path):
    good, bad = (
        [one.image for one in open_episodes(path)[0].frames(3)] for path in (DEMO_EPISODE, DEMO_FAILURE)
    )
    late = list(camera_messages([*good, *good[::-2], *bad], 3, compressed=True, start=2))
    bag = write_messages(tmp_path / "shift", [("/log", EPOCH, text_message("")), *late])
    judged = list(Following(bag, DEMO_JUDGE, Options()).gather(lambda one: one.listed.episode, holding=True))
    page, _ = visit(bag, str(DEMO_JUDGE))
    expect(page.locator("#held")).to_be_visible()
    press(page, "Enter")
    expect(page.locator("#verdict b")).to_contain_text("Judge: ")
    expect(page.locator("#states i").first).to_be_attached()
    expect(page.locator("#count")).to_have_text("0 of 2 marked")
    assert not (tmp_path / "annotations.csv").exists()
    press(page, "f")
    expect(page.locator("#saved")).to_have_text("All changes saved")
    saved = open_episodes(bag)
    assert sorted(one.outcome_known for one in saved) == [False, True]
    for ours, theirs in zip(saved, judged, strict=True):
        assert np.array_equal(*([frame.image for frame in one.frames()] for one in (ours, theirs)))


def test_the_live_page_shows_the_picture_curve_and_counts_and_no_stale_done(browser):
    camera, errors = SimpleNamespace(newest=image_message(np.zeros((48, 64, 3), np.uint8))), []
    done = {"event": "progress", "instruction": "<b>tidy</b>", "valid": True, "state": "DONE", "status": ""}
    attempt = {"event": "attempt", "attempt_id": "a", "outcome": "success", "reason": "", "furthest": 1}
    with browser.new_page() as page:
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
        with serving(camera, 0) as (live, url):
            for ago in (2, 1):
                live.hear(done | {"time": clock() - ago, "completion": 0.98})
            live.hear(attempt | {"start": 0, "end": 9, "successes": 3, "failures": 1, "unsure": 0})
            assert page.request.get(url.rsplit("/", 2)[0] + "/guess/picture").status == 403
            page.goto(url)
            expect(page.locator("#verdict b")).to_have_text("DONE 98%")
            expect(page.locator("#name")).to_have_text("<b>tidy</b>")
            expect(page.locator("#counts b")).to_have_text(["3", "1", "0"])
            expect(page.locator("#video canvas")).to_have_attribute("width", "64")
            assert "L" in page.locator("#curve").get_attribute("d")
        expect(page.locator("#verdict b")).to_have_text("STOPPED")
    assert not errors
