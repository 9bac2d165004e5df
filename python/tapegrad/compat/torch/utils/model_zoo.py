"""The older names of `hub`."""

from tqdm import tqdm

from tapegrad.hub import load_state_dict_from_url as load_url

__all__ = ["load_url", "tqdm"]
