"""The former name of the folder `torch`, which older pickles have in the paths of its classes and functions."""

import importlib
import sys

for _file in ("autograd", "cuda.amp", "jit", "multiprocessing", "profiler", "torch_version"):
    sys.modules[f"{__name__}.{_file}"] = importlib.import_module(f"tapegrad.compat.torch.{_file}")
sys.modules[f"{__name__}.cuda"] = sys.modules["tapegrad.compat.torch.cuda"]
