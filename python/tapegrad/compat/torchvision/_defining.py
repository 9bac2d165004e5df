"""Makes an op of a function."""

import re
from collections.abc import Callable
from typing import Any

from tapegrad import autocast, is_autocast_enabled, library


def define(namespace: str, name: str, function: Callable[..., Any], schema: str | None = None) -> None:
    """For every device. torchvision's Python adds the rules for autograd, autocast and `meta`.

    The function gets each argument by name. Without a schema, its annotations give one.
    """
    schema = schema or library.infer_schema(function, mutates_args=())
    names = re.findall(r" (\w+)[,=)]", schema.partition("->")[0])

    def kernel(*args: Any) -> Any:
        arguments = dict(zip(names, args, strict=True))
        if not (is_autocast_enabled("cpu") or is_autocast_enabled("cuda")):
            return function(**arguments)
        # As in compiled code, autocast does not reach the products inside.
        with autocast("cpu", enabled=False), autocast("cuda", enabled=False):
            return function(**arguments)

    library.define(f"{namespace}::{name}", schema)
    library.register_kernel(f"{namespace}::{name}", None, kernel)
