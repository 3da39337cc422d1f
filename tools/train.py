"""Started by `mim train mmdet_aco`."""

import sys

from mmdet_aco.cli.mim import train_main

if __name__ == "__main__":
    sys.exit(train_main())
