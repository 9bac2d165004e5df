"""Probability distributions: samples, densities, entropies and divergences, with derivatives."""

from . import _files, constraints, kl, transforms, utils
from ._continuous.beta import Beta
from ._continuous.cauchy import Cauchy
from ._continuous.exponential import Exponential
from ._continuous.gamma import Gamma
from ._continuous.gumbel import Gumbel
from ._continuous.half_normal import HalfNormal
from ._continuous.laplace import Laplace
from ._continuous.log_normal import LogNormal
from ._continuous.normal import Normal
from ._continuous.relaxed_bernoulli import RelaxedBernoulli
from ._continuous.studentT import StudentT
from ._continuous.uniform import Uniform
from ._discrete.bernoulli import Bernoulli
from ._discrete.binomial import Binomial
from ._discrete.categorical import Categorical
from ._discrete.geometric import Geometric
from ._discrete.multinomial import Multinomial
from ._discrete.one_hot_categorical import OneHotCategorical, OneHotCategoricalStraightThrough
from ._discrete.poisson import Poisson
from ._multivariate.dirichlet import Dirichlet
from ._multivariate.multivariate_normal import MultivariateNormal
from ._multivariate.relaxed_categorical import RelaxedOneHotCategorical
from .distribution import Distribution
from .independent import Independent
from .kl import kl_divergence, register_kl
from .mixture_same_family import MixtureSameFamily
from .transformed_distribution import TransformedDistribution
from .transforms import (
    AffineTransform,
    ComposeTransform,
    ExpTransform,
    IndependentTransform,
    SigmoidTransform,
    SoftplusTransform,
    TanhTransform,
    Transform,
    identity_transform,
)

__all__ = [
    "AffineTransform",
    "Bernoulli",
    "Beta",
    "Binomial",
    "Categorical",
    "Cauchy",
    "ComposeTransform",
    "Dirichlet",
    "Distribution",
    "ExpTransform",
    "Exponential",
    "Gamma",
    "Geometric",
    "Gumbel",
    "HalfNormal",
    "Independent",
    "IndependentTransform",
    "Laplace",
    "LogNormal",
    "MixtureSameFamily",
    "Multinomial",
    "MultivariateNormal",
    "Normal",
    "OneHotCategorical",
    "OneHotCategoricalStraightThrough",
    "Poisson",
    "RelaxedBernoulli",
    "RelaxedOneHotCategorical",
    "SigmoidTransform",
    "SoftplusTransform",
    "StudentT",
    "TanhTransform",
    "Transform",
    "TransformedDistribution",
    "Uniform",
    "constraints",
    "identity_transform",
    "kl",
    "kl_divergence",
    "register_kl",
    "transforms",
    "utils",
]

_files.publish(__name__, ("_continuous", "_discrete", "_multivariate"))
