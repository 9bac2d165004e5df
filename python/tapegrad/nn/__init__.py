"""Modules, and the functions behind them."""

from . import functional, init, utils
from .modules.activation import GELU, LogSoftmax, ReLU, Sigmoid, SiLU, Softmax, Tanh
from .modules.container import ModuleDict, ModuleList, ParameterDict, ParameterList, Sequential
from .modules.dropout import Dropout
from .modules.embedding import Embedding, RotaryEmbedding
from .modules.flatten import Flatten
from .modules.linear import Identity, Linear
from .modules.loss import CrossEntropyLoss, CTCLoss
from .modules.module import Module
from .modules.normalization import LayerNorm, RMSNorm
from .parameter import Parameter

__all__ = [
    "GELU",
    "CTCLoss",
    "CrossEntropyLoss",
    "Dropout",
    "Embedding",
    "Flatten",
    "Identity",
    "LayerNorm",
    "Linear",
    "LogSoftmax",
    "Module",
    "ModuleDict",
    "ModuleList",
    "Parameter",
    "ParameterDict",
    "ParameterList",
    "RMSNorm",
    "ReLU",
    "RotaryEmbedding",
    "Sequential",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Tanh",
    "functional",
    "init",
    "utils",
]
