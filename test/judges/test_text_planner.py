from dataclasses import replace

import huggingface_hub
import pytest
import torch
from PIL import Image
from support.scenes import picture, scene
from support.tiny_text import write_tiny_text
from transformers import AutoModelForCausalLM, AutoTokenizer

from egotsr_ros.cli.main import main
from egotsr_ros.core import Segment
from egotsr_ros.data.shards import ShardConfig, write_shards
from egotsr_ros.judges import planner, text_model
from egotsr_ros.judges.plan_examples import EXAMPLES, PREFIX, request
from egotsr_ros.judges.planner import ModelPlanner, keeps_to, load_planner, name_stages
from egotsr_ros.judges.runtime import Runtime
from egotsr_ros.judges.text_model import TextModel
from egotsr_ros.judges.text_planner import MAX_STEPS, TextPlanner, may_start_a_plan

CUP, STEPS = "Put the cup in the box.", ("pick up the cup", "put the cup in the box")
TOO_MANY = "".join(f" move {number};" for number in range(MAX_STEPS))
EXACT = Runtime("cpu", "fp32")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_tiny_text(tmp_path_factory.mktemp("text"))


@pytest.fixture(autouse=True)
def default(folder, monkeypatch, tmp_path):
    monkeypatch.setenv("EGOTSR_PLANNER", str(folder))
    monkeypatch.setenv("EGOTSR_CACHE", str(tmp_path / "cache"))
    planner._stage_namer.cache_clear()


@pytest.fixture
def plan(tmp_path):
    Image.fromarray(picture(0)).save(tmp_path / "first.png")
    return lambda *options: main(["plan", str(tmp_path / "first.png"), "--task", CUP, *options])


def test_plan_needs_no_planner(plan, capsys):
    assert plan() == 0
    assert capsys.readouterr().out == "1. pick up the cup\n2. put the cup in the box\n"


def test_with_the_default_off_a_planner_must_be_named(plan, folder, capsys, monkeypatch):
    monkeypatch.setenv("EGOTSR_PLANNER", "none")
    assert plan() == 2 and "give --planner" in capsys.readouterr().err
    assert plan("--planner", str(folder)) == 0 and STEPS[0] in capsys.readouterr().out
    assert name_stages(CUP, 2) == ()


def test_a_vision_model_still_plans_as_a_judge(tiny_base):
    assert isinstance(load_planner(str(tiny_base), EXACT), ModelPlanner)


def test_too_little_memory_is_an_error(plan, capsys, monkeypatch, tmp_path):
    (tmp_path / "meminfo").write_text("MemAvailable:   1 kB\n")
    monkeypatch.setattr(text_model, "MEMINFO", tmp_path / "meminfo")
    assert plan() == 2 and "free memory" in capsys.readouterr().err
    assert name_stages(CUP, 2) == ()


@pytest.mark.parametrize("task", ["put the cup in the box", "wave", "put the box in the kiln"])
def test_guessing_ahead_and_the_stored_prefix_change_nothing(folder, task):
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    ids = torch.tensor([tokenizer.encode(PREFIX + request(task))])
    written = model.generate(ids, do_sample=False, max_new_tokens=40, eos_token_id=tokenizer.encode("\n"))
    for _ in ("read", "stored"):
        line = TextModel(folder, PREFIX, EXACT).finish(request(task), lambda _: True)
        assert line == tokenizer.decode(written[0, ids.shape[1] :])


def test_a_damaged_prefix_is_made_again(folder, tmp_path):
    TextModel(folder, PREFIX, EXACT)
    (stored,) = (tmp_path / "cache" / "prefixes").iterdir()
    size = stored.stat().st_size
    stored.write_bytes(b"cut")
    assert TextPlanner(str(folder), EXACT).steps(CUP) == STEPS and stored.stat().st_size == size


def test_a_model_that_would_repeat_itself_cannot(folder):
    steps = TextPlanner(str(folder), EXACT).plan("wave")
    assert steps[0] == "wave" and len(set(steps)) == len(steps)


def test_a_line_that_never_ends_leaves_the_instruction(folder, monkeypatch, caplog):
    monkeypatch.setattr(text_model, "MAX_TOKENS", 1)
    assert TextPlanner(str(folder), EXACT).plan(CUP) == (CUP,) and "one subtask" in caplog.text


@pytest.mark.parametrize(
    "text", ["\n", " a;;", " a; b; A;", " a; a.\n", " a\nTask", " a<|im_end|>", " a" * 17, " 1;", TOO_MANY]
)
def test_what_no_plan_starts_with(text):
    assert not may_start_a_plan(text)


def test_two_grasps_in_a_row_take_two_hands():
    assert not may_start_a_plan(" pick up the nut; pick")
    assert may_start_a_plan(" pick up the nut with the left hand; pick")


def test_every_example_obeys_the_rule():
    for steps in EXAMPLES.values():
        line = " " + "; ".join(steps) + "\n"
        assert all(may_start_a_plan(line[:end]) for end in range(len(line) + 1))


@pytest.mark.parametrize(("count", "names"), [(1, ()), (2, STEPS), (3, ())])
def test_stages_are_named_only_by_a_plan_of_their_number(count, names):
    assert name_stages(CUP, count) == names


def test_a_plan_that_guesses_a_thing_names_no_stage(folder):
    assert TextPlanner(str(folder), EXACT).steps("clean up") == ("pick up the cup", "clean up")
    assert name_stages("clean up", 2) == ()


@pytest.mark.parametrize(
    ("task", "text", "kept"),
    [
        ("Grab a pen, then place it in the tin.", "pick up the pen; put the pen into the tin", True),
        ("put the pens away", "pick up the first pen; put the first pen away", True),
        ("close the lid", "pick up the lid; put the lid down", False),
        ("open the tin", "pick up the tin; open the tin", False),
        ("pick up the red cup", "reach the red cup; pick up the red cup", True),
        ("pour milk into the jug", "pick up the jug; pour milk into the jug", False),
    ],
)
def test_a_plan_that_strays_from_the_instruction_is_noticed(task, text, kept):
    assert keeps_to(task, tuple(text.split("; "))) == kept


def test_naming_stages_never_downloads(monkeypatch, tmp_path):
    asked = []
    monkeypatch.delenv("EGOTSR_PLANNER")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *name, **_: asked.append(name))
    assert name_stages(CUP, 2) == () and not asked


def test_naming_the_stages_of_several_tasks_loads_the_model_once(monkeypatch):
    loads = []
    monkeypatch.setattr(text_model, "TextModel", lambda *given: loads.append(given) or TextModel(*given))
    assert name_stages("wave", 99) == () and name_stages(CUP, 2) == STEPS
    assert len(loads) == 1


def test_eval_scores_a_text_model_by_meaning(folder, tmp_path, capsys):
    steps = (
        Segment("Grasp the cup with the left gripper", 0, 4),
        Segment("Place the cup into the box", 4, 9),
    )
    write_shards(
        [replace(scene("cup", subtasks=steps), task=CUP)], tmp_path / "shards", ShardConfig(workers=1)
    )
    options = ["--split", "all", "--planner", str(folder), "--out", str(tmp_path / "out")]
    assert main(["eval", str(tmp_path / "shards"), *options]) == 0
    assert "subtask F1 1.000, and 0% of 1 plans exact" in capsys.readouterr().out
