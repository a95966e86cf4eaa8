"""`egotsr eval --planner`, with no judge."""

import json

from support.commands import egotsr
from support.scenes import scenes
from support.server import reply

from egotsr_ros.data.shards import ShardConfig, write_shards


def test_a_planner_is_scored_alone_and_its_wrong_plans_are_shown(tmp_path, course, server, capsys):
    server.answer = lambda _: reply("1. go\n2. <b>wave</b>")
    assert egotsr("eval", course, "--planner", server.url, "--out", tmp_path / "out") == 0
    assert "subtask F1 0.500, and 0% of" in capsys.readouterr().out
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    plans = metrics["planner"]["plans"]
    assert metrics["judges"] == [] and len(plans) == len(server.requests) == metrics["planner"]["count"]
    assert (plans[0]["generated"], plans[0]["annotated"]) == (["go", "<b>wave</b>"], ["go", "park"])
    report = (tmp_path / "out/report.html").read_text()
    assert "<td>go; &lt;b&gt;wave&lt;/b&gt;</td><td>go; park</td>" in report


def test_right_plans_are_not_listed_as_the_worst(tmp_path, course, server):
    assert egotsr("eval", course, "--planner", server.url, "--out", tmp_path / "out") == 0
    report = (tmp_path / "out/report.html").read_text()
    assert "F1 1.000" in report and "worst" not in report


def test_eval_needs_something_to_score(tmp_path, course, server, capsys):
    assert egotsr("eval", course, "--out", tmp_path / "out") == 2
    assert "a --judge, a --planner or both" in capsys.readouterr().err
    bare = write_shards(scenes(2), tmp_path / "bare", ShardConfig(workers=1)).path
    assert egotsr("eval", bare, "--split", "all", "--planner", server.url, "--out", tmp_path / "out") == 2
    assert "--annotations" in capsys.readouterr().err and not server.requests
