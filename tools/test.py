"""Started by `mim test mmdet_aco`."""

import sys

from mmdet_aco.cli.mim import test_main

if __name__ == "__main__":
    sys.exit(test_main())
