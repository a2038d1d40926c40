import sys

from fastgibbs.cli import main

sys.exit(main())
