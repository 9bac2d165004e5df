"""What libraries import from PyTorch's `hub` because that file happens to import it."""

from urllib.parse import urlparse
from urllib.request import Request, urlopen

from tqdm import tqdm

__all__ = ["Request", "tqdm", "urlopen", "urlparse"]
