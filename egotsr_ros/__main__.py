"""`python -m egotsr_ros` is the `egotsr` command."""

import sys

from egotsr_ros.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
