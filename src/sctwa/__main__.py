import sys

from sctwa.cli import main

sys.exit(main())
