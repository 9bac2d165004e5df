"""Special functions, under SciPy's names."""

from . import _C
from ._formulas import ndtr as ndtr

digamma = psi = _C.digamma
erf = _C.erf
erfc = _C.erfc
erfinv = _C.erfinv
exp2 = _C.exp2
expit = _C.sigmoid
expm1 = _C.expm1
gammaln = _C.lgamma
log1p = _C.log1p
log_softmax = _C.log_softmax
logit = _C.logit
logsumexp = _C.logsumexp
multigammaln = _C._special_multigammaln
polygamma = _C.polygamma
sinc = _C.sinc
softmax = _C.softmax
xlogy = _C.xlogy
