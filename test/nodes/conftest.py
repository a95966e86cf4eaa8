import pytest
from support.cards import write_weightless


@pytest.fixture
def graph():
    from support.graph import Graph

    with Graph() as running:
        yield running


@pytest.fixture
def checkpoint(tmp_path):
    return write_weightless(tmp_path / "judge")
