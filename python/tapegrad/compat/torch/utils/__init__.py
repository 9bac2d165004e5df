"""What `utils` has beyond the library's."""

from types import SimpleNamespace

import tapegrad as tg

dlpack = SimpleNamespace(from_dlpack=tg.from_dlpack, to_dlpack=lambda tensor: tensor.detach().__dlpack__())
hooks = SimpleNamespace(RemovableHandle=type(tg.nn.Identity().register_forward_hook(print)))
deterministic = SimpleNamespace(fill_uninitialized_memory=False)
# Files of models import this for downloads that they seldom make. The import succeeds, and a download fails.
model_zoo = SimpleNamespace()
