"""This is not PyTorch. It binds `import torch` to tapegrad, and `pip uninstall torch` removes it."""

import sys

import tapegrad.compat

del sys.modules[__name__]
tapegrad.compat.install()
