"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad import nn

__all__ = ["_EXTRA_STATE_KEY_SUFFIX", "_IncompatibleKeys", "_addindent"]

_EXTRA_STATE_KEY_SUFFIX = "_extra_state"
_IncompatibleKeys = type(nn.Identity().load_state_dict({}))


def _addindent(text: str, count: int) -> str:
    return text.replace("\n", "\n" + " " * count)
