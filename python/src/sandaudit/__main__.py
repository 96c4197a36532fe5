"""`python -m sandaudit` runs the program, for an environment that is not on the `PATH`."""

import os
import sys

from ._program import NAME, program

os.execv(program(), [NAME, *sys.argv[1:]])
