from egotsr_ros.cli.main import main

UNHURRIED = 600
"""Minutes for `teach`, so many that its steps end it, and what it learns does not depend on the load."""


def egotsr(*words):
    return main([str(word) for word in words])
