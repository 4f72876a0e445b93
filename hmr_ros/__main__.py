"""`python -m hmr_ros` is `hmr-ros`."""

import sys

from hmr_ros.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
