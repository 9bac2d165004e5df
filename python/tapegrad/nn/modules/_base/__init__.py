"""The parts that `Module` is made of."""

import sys

from . import hooks, state

# Stored pickles name a module's hooks, and the result of `load_state_dict`, by the paths that these files once had.
sys.modules["tapegrad.nn.modules._hooks"] = hooks
sys.modules["tapegrad.nn.modules._state"] = state
