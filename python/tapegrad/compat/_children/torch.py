"""What `import torch` finds first in a child that multiprocessing starts afresh. It gives way to the binding."""

import sys

import tapegrad.compat

del sys.modules[__name__]
tapegrad.compat.install()
