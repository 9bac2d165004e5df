"""Datasets, samplers, and the loader that makes batches of them."""

from . import dataloader, dataset, distributed, sampler
from .dataloader import *
from .dataset import *
from .distributed import *
from .sampler import *

__all__ = []
__all__ += dataloader.__all__
__all__ += dataset.__all__
__all__ += distributed.__all__
__all__ += sampler.__all__
