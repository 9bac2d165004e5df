"""A decoder-only language model: train one on text, or load a published one, fine-tune it and sample from it."""

import sys as _sys

from tapegrad.serialization import write_atomically

from ._cache import KVCache
from ._config import DecoderConfig, RopeScaling
from ._decoder import Decoder
from ._files import TOKENIZER_FILES, ModelError
from ._pretrained import from_pretrained, load_run, load_tokenizer, save_pretrained
from ._sampling import generate
from ._saved import check_saved, saved_files
from .text._chat import ChatTemplate
from .text._conversations import Conversation
from .text._corpus import Corpus, Examples
from .text._text import Text, TextError, read_text
from .text._tokenizers import CharacterTokenizer, SubwordTokenizer, Tokenizer
from .training._adapters import save_adapter
from .training._batches import Evaluation, evaluate
from .training._lora import add_lora
from .training._runs import save_run
from .training._training import Progress, Recipe, Training, TrainingError, train

__all__ = [
    "TOKENIZER_FILES",
    "CharacterTokenizer",
    "ChatTemplate",
    "Conversation",
    "Corpus",
    "Decoder",
    "DecoderConfig",
    "Evaluation",
    "Examples",
    "KVCache",
    "ModelError",
    "Progress",
    "Recipe",
    "RopeScaling",
    "SubwordTokenizer",
    "Text",
    "TextError",
    "Tokenizer",
    "Training",
    "TrainingError",
    "add_lora",
    "check_saved",
    "evaluate",
    "from_pretrained",
    "generate",
    "load_run",
    "load_tokenizer",
    "read_text",
    "save_adapter",
    "save_pretrained",
    "save_run",
    "saved_files",
    "train",
    "write_atomically",
]

# Pickles name a class by its file, and older ones have these files at the top of the package.
for _file in ("families._families", "text._text", "text._tokenizers", "training._lora", "training._training"):
    _sys.modules[f"{__name__}.{_file.partition('.')[2]}"] = _sys.modules[f"{__name__}.{_file}"]
