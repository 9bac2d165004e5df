"""What `import torch` finds first in multiprocessing's fork server. It gives way to the binding."""

import sys

import tapegrad.compat

del sys.modules[__name__]
tapegrad.compat.install()
