"""Reads a ROS parameters file.

The nodes get the values rather than the file, so that `task: yes` stays text, a misspelt name is
reported, and launch arguments win whichever way the file names the node.
"""

import difflib
import logging
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

from egotsr_ros.core import EgotsrError
from egotsr_ros.nodes.settings import DEFAULTS, PARAMETERS, parse_value

_log = logging.getLogger(__name__)


class _TextLoader(yaml.BaseLoader):
    """Keeps every scalar as text, and refuses a key that would silently replace another."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = []
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} appears twice", problem_mark=key.start_mark)
            seen.append(key.value)
        return super().construct_mapping(node, deep)


def read_params_file(path: Path, namespace: str) -> dict[str, dict[str, Any]]:
    """Return the values for each node in `namespace`: its own section's, else /**'s, else another node's."""
    try:
        with path.open("rb") as stream:
            sections = list(_sections(yaml.load(stream, _TextLoader), ""))
        return _merge(sections, namespace)
    except OSError as error:
        raise EgotsrError(f"cannot read params_file {path}: {error.strerror}") from error
    except (yaml.YAMLError, EgotsrError) as error:
        raise EgotsrError(f"params_file {path}: {' '.join(str(error).split())}") from error
    except RecursionError:
        raise EgotsrError(f"params_file {path} is nested too deeply") from None


def _sections(tree: object, prefix: str) -> Iterator[tuple[str, dict[str, object]]]:
    if not isinstance(tree, dict):
        return
    for key, value in tree.items():
        if key == "ros__parameters" and isinstance(value, dict):
            yield prefix, value
        elif key in DEFAULTS and not isinstance(value, dict):
            raise EgotsrError(f"{key} must be indented under '/**:' and 'ros__parameters:'")
        else:
            yield from _sections(value, f"{prefix}/{key.strip('/')}")


def _merge(sections: list[tuple[str, dict[str, object]]], namespace: str) -> dict[str, dict[str, Any]]:
    names = {node: f"/{namespace.strip('/')}/{node}".replace("//", "/") for node in PARAMETERS}
    shared: dict[str, Any] = {}
    own: dict[str, dict[str, Any]] = {node: {} for node in PARAMETERS}
    ours = False
    for pattern, section in sorted(sections, key=lambda item: not item[0].endswith("*")):
        if nodes := [
            n for n, name in names.items() if fnmatchcase(name, pattern) or fnmatchcase(f"/{n}", pattern)
        ]:
            values, ours = _values(pattern, section), True
            if values.get("judge") == "" and shared.get("judge"):
                del values["judge"]
            shared |= values
            for node in nodes:
                own[node] |= {name: value for name, value in values.items() if value != ""}
    if not ours:
        raise EgotsrError(f"it has no ros__parameters under /** or any of {', '.join(names.values())}")
    return {node: shared | values for node, values in own.items()}


def _values(pattern: str, section: dict[str, object]) -> dict[str, Any]:
    values = {}
    for name, value in section.items():
        if name in DEFAULTS:
            if value not in ("", "~", "null"):
                values[name] = parse_value(name, value)
            elif name == "judge":  # Left empty, it must not pass for a wish to see the demo.
                values[name] = ""
        elif not pattern.endswith("*"):
            raise EgotsrError(f"{pattern} has no parameter {name!r}: there are {', '.join(DEFAULTS)}")
        else:
            # A wildcard section may hold other nodes' parameters too.
            for close in difflib.get_close_matches(name.lower(), DEFAULTS, n=1, cutoff=0.75):
                _log.warning("params_file: %r is ignored. Did you mean %s?", name, close)
    return values
