"""Makes every interpreter, children too, take the extensions from the build in TAPEGRAD_SANITIZED_BUILD.

The installed package stays as it is, so it still imports without a sanitizer's runtime.
"""

import importlib.machinery
import os
import sys

_BUILD = os.environ["TAPEGRAD_SANITIZED_BUILD"]


class _Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name not in ("tapegrad._C", "tapegrad.nn._ctc_kernel"):
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, [_BUILD])
        if spec is None:
            raise ImportError(f"{_BUILD} holds no {name}; run make test-sanitize")
        return spec


sys.meta_path.insert(0, _Finder)
