import sys

from pymsocl.cli import main

sys.exit(main())
