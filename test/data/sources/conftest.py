import logging

import pytest


@pytest.fixture
def notes(caplog):
    """Capture the notes that the command line would print."""
    caplog.set_level(logging.INFO, "egotsr_ros")
    return caplog
