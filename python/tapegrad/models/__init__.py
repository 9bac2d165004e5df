"""A GPT-style decoder, and what it takes to train one on text and sample from it."""

from ._decoder import Decoder, DecoderConfig
from ._runs import RunError, load_run, save_run
from ._sampling import generate
from ._text import CharacterTokenizer, TextError, read_text
from ._training import Progress, Recipe, TrainingError, train

__all__ = [
    "CharacterTokenizer",
    "Decoder",
    "DecoderConfig",
    "Progress",
    "Recipe",
    "RunError",
    "TextError",
    "TrainingError",
    "generate",
    "load_run",
    "read_text",
    "save_run",
    "train",
]
