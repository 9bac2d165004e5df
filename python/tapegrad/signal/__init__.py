"""Signal processing, under SciPy's names."""

from . import windows as windows
