"""Automatic differentiation and training on CPUs and NVIDIA GPUs, with PyTorch's API.

The examples in `help(tapegrad.tensor)`, `help(nn.Conv2d)` and the like take these imports for granted:

    import tapegrad
    from tapegrad import nn
    from tapegrad.nn import functional as F
"""

import typing as _typing
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from . import _load as _load  # isort: skip  (it has to come before anything that uses the extension)
from . import _lazy
from . import _tensor as _tensor
from . import autograd as autograd
from . import func as func
from . import linalg as linalg
from . import older as older
from . import special as special
from . import utils as utils
from ._autocast import autocast as autocast
from ._autocast import get_autocast_dtype as get_autocast_dtype
from ._autocast import is_autocast_enabled as is_autocast_enabled
from ._C import *
from ._constructors import BFloat16Tensor as BFloat16Tensor
from ._constructors import BoolTensor as BoolTensor
from ._constructors import ByteTensor as ByteTensor
from ._constructors import CharTensor as CharTensor
from ._constructors import DoubleTensor as DoubleTensor
from ._constructors import FloatTensor as FloatTensor
from ._constructors import HalfTensor as HalfTensor
from ._constructors import IntTensor as IntTensor
from ._constructors import LongTensor as LongTensor
from ._constructors import ShortTensor as ShortTensor
from ._constructors import broadcast_shapes as broadcast_shapes
from ._constructors import from_numpy as from_numpy
from ._constructors import is_tensor as is_tensor
from ._formulas import combinations as combinations
from ._formulas import vander as vander
from ._grad_mode import inference_mode as inference_mode
from ._grad_mode import is_inference_mode_enabled as is_inference_mode_enabled
from ._grad_mode import set_grad_enabled as set_grad_enabled
from ._info import __version__ as __version__
from ._info import get_include as get_include
from ._info import runtime_info as runtime_info
from ._limits import finfo as finfo
from ._limits import iinfo as iinfo
from ._profiler import profile as profile
from ._random import fork_rng as fork_rng
from ._random import get_rng_state as get_rng_state
from ._random import initial_seed as initial_seed
from ._random import manual_seed as manual_seed
from ._random import seed as seed
from ._random import set_rng_state as set_rng_state
from ._tensor.arrays import asarray as asarray
from ._tensor.arrays import frombuffer as frombuffer
from ._tensor.dlpack import from_dlpack as from_dlpack
from ._tensor.printing import set_printoptions as set_printoptions
from ._tensor.storage import TypedStorage as TypedStorage
from ._tensor.storage import UntypedStorage as UntypedStorage
from ._tensor.storage import is_storage as is_storage
from ._types import DTYPES as _DTYPES
from ._types import OutOfMemoryError as OutOfMemoryError
from ._types import Size as Size
from ._types import layout as layout
from ._types import memory_format as memory_format
from .func import vmap as vmap
from .older import constant_pad_nd as constant_pad_nd
from .older import resize_as_ as resize_as_

Tensor = Var
no_grad = NoGrad
newaxis = None

strided = layout.strided
sparse_coo = layout.sparse_coo
sparse_csr = layout.sparse_csr
sparse_csc = layout.sparse_csc
sparse_bsr = layout.sparse_bsr
sparse_bsc = layout.sparse_bsc
preserve_format = memory_format.preserve_format
contiguous_format = memory_format.contiguous_format
channels_last = memory_format.channels_last
channels_last_3d = memory_format.channels_last_3d

bool = _DTYPES["bool"]
uint8 = _DTYPES["uint8"]
uint16 = _DTYPES["uint16"]
uint32 = _DTYPES["uint32"]
uint64 = _DTYPES["uint64"]
int8 = _DTYPES["int8"]
int16 = short = _DTYPES["int16"]
int32 = int = _DTYPES["int32"]
int64 = long = _DTYPES["int64"]
float8_e4m3fn = _DTYPES["float8_e4m3fn"]
float8_e4m3fnuz = _DTYPES["float8_e4m3fnuz"]
float8_e5m2 = _DTYPES["float8_e5m2"]
float8_e5m2fnuz = _DTYPES["float8_e5m2fnuz"]
float8_e8m0fnu = _DTYPES["float8_e8m0fnu"]
float16 = half = _DTYPES["float16"]
bfloat16 = _DTYPES["bfloat16"]
float32 = float = _DTYPES["float32"]
float64 = double = _DTYPES["float64"]
complex32 = chalf = _DTYPES["complex32"]
complex64 = cfloat = _DTYPES["complex64"]
complex128 = cdouble = _DTYPES["complex128"]

if _typing.TYPE_CHECKING:
    from . import amp as amp
    from . import backends as backends
    from . import compat as compat
    from . import cuda as cuda
    from . import distributed as distributed
    from . import distributions as distributions
    from . import fft as fft
    from . import futures as futures
    from . import hub as hub
    from . import library as library
    from . import masked as masked
    from . import models as models
    from . import nn as nn
    from . import onnx as onnx
    from . import ops as ops
    from . import optim as optim
    from . import overrides as overrides
    from . import printing as printing
    from . import serialization as serialization
    from . import signal as signal
    from . import sparse as sparse
    from . import testing as testing
    from ._replay import cond as cond
    from ._replay import replay as replay
    from ._replay import scan as scan
    from ._replay import while_loop as while_loop
    from ._serialization import load as load
    from ._serialization import save as save
    from .backends._tf32 import get_float32_matmul_precision as get_float32_matmul_precision
    from .backends._tf32 import set_float32_matmul_precision as set_float32_matmul_precision
    from .distributions._samplers import binomial as binomial
    from .linalg._low_rank import lobpcg as lobpcg
    from .linalg._low_rank import pca_lowrank as pca_lowrank
    from .linalg._low_rank import svd_lowrank as svd_lowrank
    from .nn._low_level import *
    from .nn._low_level_losses import *
    from .nn._low_level_stacks import *
    from .signal._periodic import bartlett_window as bartlett_window
    from .signal._periodic import blackman_window as blackman_window
    from .signal._periodic import hamming_window as hamming_window
    from .signal._periodic import hann_window as hann_window
    from .signal._periodic import kaiser_window as kaiser_window
    from .sparse._building import sparse_compressed_tensor as sparse_compressed_tensor
    from .sparse._building import sparse_coo_tensor as sparse_coo_tensor
    from .sparse._building import sparse_csc_tensor as sparse_csc_tensor
    from .sparse._building import sparse_csr_tensor as sparse_csr_tensor
    from .sparse._products import hspmm as hspmm
    from .sparse._products import smm as smm
    from .sparse._products import sspaddmm as sspaddmm
else:
    _LAYERS = (
        "adaptive_max_pool1d affine_grid_generator batch_norm conv_tbc convolution embedding "
        "embedding_bag "
        "grid_sampler grid_sampler_2d grid_sampler_3d gru_cell instance_norm lstm_cell "
        "max_pool1d_with_indices native_channel_shuffle native_dropout "
        "norm_except_dim rnn_relu_cell rnn_tanh_cell"
    )
    _LOSSES = (
        "binary_cross_entropy_with_logits cosine_embedding_loss ctc_loss hinge_embedding_loss kl_div "
        "margin_ranking_loss poisson_nll_loss triplet_margin_loss"
    )
    _WINDOWS = "bartlett_window blackman_window hamming_window hann_window kaiser_window"
    _find, __dir__ = _lazy.attributes(
        __name__,
        (
            "amp",
            "backends",
            "compat",
            "cuda",
            "distributed",
            "distributions",
            "fft",
            "futures",
            "hub",
            "library",
            "masked",
            "models",
            "nn",
            "onnx",
            "ops",
            "optim",
            "overrides",
            "printing",
            "serialization",
            "signal",
            "sparse",
            "testing",
        ),
        {"load": "_serialization", "replay": "_replay", "save": "_serialization"}
        | dict.fromkeys(("cond", "scan", "while_loop"), "_replay")
        | dict.fromkeys(("lobpcg", "pca_lowrank", "svd_lowrank"), "linalg._low_rank")
        | {f"{verb}_float32_matmul_precision": "backends._tf32" for verb in ("get", "set")}
        | dict.fromkeys(_LAYERS.split(), "nn._low_level")
        | dict.fromkeys(_LOSSES.split(), "nn._low_level_losses")
        | dict.fromkeys(("gru", "lstm", "rnn_relu", "rnn_tanh"), "nn._low_level_stacks")
        | dict.fromkeys(("binomial", "_sample_dirichlet", "_standard_gamma"), "distributions._samplers")
        | dict.fromkeys(_WINDOWS.split(), "signal._periodic")
        | dict.fromkeys(("hspmm", "smm", "sspaddmm"), "sparse._products")
        | {f"sparse_{kind}_tensor": "sparse._building" for kind in ("compressed", "coo", "csc", "csr")},
    )

    def __getattr__(name: str) -> object:
        if name.startswith("_foreach_"):
            from .optim._foreach import FUNCTIONS

            if name in FUNCTIONS:
                return FUNCTIONS[name]
        return _find(name)
