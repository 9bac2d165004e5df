"""TensorBoard's event files, written by tensorboardX."""

import functools
import os
import warnings
from collections.abc import Callable
from typing import Any

import tapegrad as tg

try:
    import tensorboardX  # type: ignore[import-untyped]
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "torch.utils.tensorboard needs tensorboardX: pip install tensorboardX", name=error.name
    ) from error

from ._event_file import open_events

__all__ = ["FileWriter", "SummaryWriter"]

# Its writers make further writers by these names, so a subclass would not reach them all.
tensorboardX.writer.EventFileWriter = open_events
tensorboardX.summary._clean_tag = lambda tag: tag  # it would join "a<1" and "a>1" into one curve

FileWriter = tensorboardX.FileWriter


def _plain(value: Any) -> Any:
    """tensorboardX knows NumPy's arrays, but not our tensors."""
    if isinstance(value, tg.Var):
        widened = value.float() if value.dtype in (tg.bfloat16, tg.float16) else value
        return widened.item() if value.ndim == 0 else widened.numpy(force=True)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


class SummaryWriter(tensorboardX.SummaryWriter):  # type: ignore[misc]
    """tensorboardX's writer, with the arguments of PyTorch's."""

    def __init__(self, log_dir: str | os.PathLike[str] | None = None, *args: Any, **kwargs: Any) -> None:
        super().__init__(kwargs.pop("logdir", log_dir and os.fspath(log_dir)), *args, **kwargs)
        self.log_dir = self.logdir
        self.purge_step = None  # or writing after `close` would hide the events since that step again

    def get_logdir(self) -> str:
        return str(self.logdir)

    def add_scalar(self, *args: Any, new_style: bool = False, **kwargs: Any) -> None:
        """`new_style` chooses between two encodings that TensorBoard shows alike."""
        super().add_scalar(*args, **kwargs)

    def add_hparams(
        self,
        hparam_dict: dict[str, Any],
        metric_dict: dict[str, Any],
        *,
        run_name: str | None = None,
        global_step: int | None = None,
    ) -> None:
        settings = {name: value for name, value in hparam_dict.items() if value is not None}
        self.add_scalars("", {})  # opens the writer again if it was closed
        super().add_hparams(settings, metric_dict, run_name, global_step)

    def add_graph(self, *args: Any, **kwargs: Any) -> None:
        """Warns that no graph is written."""
        warnings.warn("add_graph: needs TorchScript, so no graph is written; use Tape.to_svg()", stacklevel=3)


def _taking_tensors(method: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(method)(lambda *args, **kwargs: method(*map(_plain, args), **_plain(kwargs)))


for _name in dir(SummaryWriter):
    if _name.startswith("add_"):
        setattr(SummaryWriter, _name, _taking_tensors(getattr(SummaryWriter, _name)))
