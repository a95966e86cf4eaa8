from egotsr_ros.cli.main import main

UNHURRIED = 600
"""Minutes for `teach`, so many that even on a busy machine the clock cuts nothing short."""
HEED_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
"""The first line for a child's script, since a test runner in the background hands down an ignored SIGINT."""


def egotsr(*words):
    return main([str(word) for word in words])
