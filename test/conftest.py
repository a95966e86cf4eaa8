import os
from pathlib import Path

import pytest

from egotsr_ros.nodes.isolation import isolate

isolate()


@pytest.fixture(scope="session")
def test_data():
    """The folder of real recordings that EGOTSR_TEST_DATA names."""
    folder = os.environ.get("EGOTSR_TEST_DATA")
    if not folder:
        pytest.skip("EGOTSR_TEST_DATA names no folder of real recordings")
    return Path(folder)


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    from support.judges import write_tiny_base

    return write_tiny_base(tmp_path_factory.mktemp("tiny-base"))
