"""Makes an op of an annotated function."""

from collections.abc import Callable
from typing import Any

from tapegrad import autocast, library


def define(namespace: str, name: str, function: Callable[..., Any]) -> None:
    """For every device. torchvision's Python adds the rules for autograd, autocast and `meta`."""

    def kernel(*args: Any) -> Any:
        # As in compiled code, autocast does not reach the products inside.
        with autocast("cpu", enabled=False), autocast("cuda", enabled=False):
            return function(*args)

    library.define(f"{namespace}::{name}", library.infer_schema(function, mutates_args=()))
    library.register_kernel(f"{namespace}::{name}", None, kernel)
