"""A decoder-only language model: train one on text, or load a published one, fine-tune it and sample from it."""

from tapegrad.serialization import write_atomically

from ._adapters import save_adapter
from ._cache import KVCache
from ._config import DecoderConfig, RopeScaling
from ._corpus import Corpus
from ._decoder import Decoder
from ._files import TOKENIZER_FILES, ModelError
from ._lora import add_lora
from ._pretrained import from_pretrained, load_run, load_tokenizer, save_pretrained
from ._runs import save_run
from ._sampling import generate
from ._saved import check_saved, saved_files
from ._text import Text, TextError, read_text
from ._tokenizers import CharacterTokenizer, SubwordTokenizer, Tokenizer
from ._training import Progress, Recipe, Training, TrainingError, train

__all__ = [
    "TOKENIZER_FILES",
    "CharacterTokenizer",
    "Corpus",
    "Decoder",
    "DecoderConfig",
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
