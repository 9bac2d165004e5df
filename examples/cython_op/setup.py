from Cython.Build import cythonize
from setuptools import Extension, setup

import tapegrad

include = [tapegrad.get_include()]
setup(
    ext_modules=cythonize(Extension("softsign", ["softsign.pyx"], include_dirs=include), include_path=include)
)
