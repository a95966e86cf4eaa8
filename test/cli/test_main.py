from importlib.metadata import version
from pathlib import Path

import pytest
from support.commands import egotsr


def test_the_version_is_the_package_s(capsys):
    with pytest.raises(SystemExit, match="0"):
        egotsr("--version")
    assert capsys.readouterr().out == f"egotsr {version('egotsr_ros')}\n"
    assert f"<version>{version('egotsr_ros')}<" in (Path(__file__).parents[2] / "package.xml").read_text()
