"""The viewers' files name only topics and fields that the judge node publishes."""

import json
import re
from pathlib import Path

import pytest
import yaml
from support.graph import CompressedImage, Progress

from egotsr_ros.core import State
from egotsr_ros.nodes.startup.launching import NAMESPACE

CONFIG = Path(__file__).parents[2] / "config"
LAYOUT = json.loads((CONFIG / "foxglove.json").read_text())
MESSAGE_PATH = re.compile(r"([\w/]+)(?:\{(\w+)==\w+\})?(?:\.(\w+))?")
"""Foxglove's `/topic{field==value}.field`."""


def strings(value):
    if isinstance(value, str):
        return [value]
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return [text for child in children for text in strings(child)]


@pytest.fixture
def publishers(graph, checkpoint, reader):
    """The judge node's publishers, under the names that they have by default."""
    from egotsr_ros.nodes.judge.node import JudgeNode

    node = graph.add(JudgeNode, reader.load, judge=checkpoint, image_topic="cam")
    default = "/" + NAMESPACE.strip("/")
    return {each.topic_name.replace(graph.namespace, default): each for each in node.publishers}


def test_the_layout_places_each_panel_once():
    placed = [name for name in strings(LAYOUT["layout"]) if name not in ("row", "column")]
    assert sorted(placed) == sorted(LAYOUT["configById"])


@pytest.mark.parametrize("panel", LAYOUT["configById"])
def test_a_foxglove_panel_reads_what_is_published(publishers, panel):
    paths = [text for text in strings(LAYOUT["configById"][panel]) if "/" in text]
    assert paths
    for path in paths:
        topic, *fields = MESSAGE_PATH.fullmatch(path).groups()
        assert topic in publishers
        kind = publishers[topic].msg_type
        assert set(filter(None, fields)) <= set(kind.get_fields_and_field_types())
        assert (kind is CompressedImage) == panel.startswith("Image!")


def test_the_indicator_names_every_state():
    rules = LAYOUT["configById"]["Indicator!state"]["rules"]
    named = {rule["label"]: int(rule["rawValue"]) for rule in rules}
    assert named == {state.name: getattr(Progress, state.name) for state in State}


def test_rviz_asks_for_the_overlay_as_it_is_offered(publishers):
    (display,) = yaml.safe_load((CONFIG / "monitor.rviz").read_text())["Visualization Manager"]["Displays"]
    topic = display["Topic"]
    publisher = publishers[topic["Value"]]
    assert publisher.msg_type is CompressedImage
    assert topic["Value"].endswith("/compressed")  # Or RViz subscribes to raw images.
    assert topic["Reliability Policy"].upper() == publisher.qos_profile.reliability.name
    assert topic["Durability Policy"].upper() == publisher.qos_profile.durability.name
