"""Runs the command line as `python -m pymsocl`."""

import sys

from pymsocl.cli import main

sys.exit(main())
