"""What Python adds to the extension's `Var`: methods, printing, copying and sharing."""

import sys

from . import copying, methods

# Stored pickles name functions by the paths that these modules once had, and new ones still do.
sys.modules["tapegrad._copying"] = copying
sys.modules["tapegrad._methods"] = methods
copying.rebuild.__module__ = "tapegrad._copying"
methods._generator_in.__module__ = "tapegrad._methods"
