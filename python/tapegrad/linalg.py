"""Linear algebra on LAPACK: batched, real and complex, with derivatives."""

from . import _C
from ._formulas import diagonal as diagonal
from ._formulas import multi_dot as multi_dot
from ._formulas import vecdot as vecdot
from ._types import LinAlgError as LinAlgError

cholesky = _C._linalg_cholesky
cross = _C._linalg_cross
det = _C._linalg_det
eigh = _C._linalg_eigh
eigvalsh = _C._linalg_eigvalsh
inv = _C._linalg_inv
lstsq = _C._linalg_lstsq
matmul = _C.matmul
matrix_exp = _C._linalg_matrix_exp
matrix_norm = _C._linalg_matrix_norm
matrix_power = _C.matrix_power
matrix_rank = _C._linalg_matrix_rank
norm = _C._linalg_norm
pinv = _C._linalg_pinv
qr = _C._linalg_qr
slogdet = _C._linalg_slogdet
solve = _C._linalg_solve
solve_triangular = _C._linalg_solve_triangular
svd = _C._linalg_svd
svdvals = _C._linalg_svdvals
vector_norm = _C._linalg_vector_norm
