# cython: boundscheck=False, wraparound=False
"""x / (1 + |x|) as a differentiable op in Cython. Build it with `python setup.py build_ext --inplace`."""

from libc.math cimport fabs
from libc.stdint cimport int64_t
cimport tapegrad_op as op

import tapegrad as tg

op.import_tapegrad()

cdef enum:
    BLOCK = 16384

cdef struct Arrays:
    const double* x
    double* y
    int64_t count


cdef void forward_block(void* context, int64_t block) noexcept nogil:
    cdef Arrays* a = <Arrays*>context
    cdef int64_t i
    for i in range(block * BLOCK, min((block + 1) * BLOCK, a.count)):
        a.y[i] = a.x[i] / (1 + fabs(a.x[i]))


class Softsign(tg.autograd.Function):
    @staticmethod
    def forward(ctx, input):
        output = tg.empty_like(input)
        cdef const double[::1] x = op.elements(input.flatten())
        cdef double[::1] y = op.writable(output.view(-1))
        cdef Arrays arrays = Arrays(&x[0], &y[0], x.shape[0])
        with nogil:
            op.parallel_for((arrays.count + BLOCK - 1) // BLOCK, forward_block, &arrays)
        ctx.save_for_backward(input)
        return output

    @staticmethod
    def backward(ctx, seed):
        gradient = tg.empty_like(seed)
        cdef const double[::1] x = op.elements(ctx.saved_tensors[0].flatten())
        cdef const double[::1] dy = op.elements(seed.flatten())
        cdef double[::1] dx = op.writable(gradient.view(-1))
        cdef Py_ssize_t i
        for i in range(x.shape[0]):
            dx[i] = dy[i] / (1 + fabs(x[i])) ** 2
        return gradient

    # This gives it forward mode, higher derivatives and vmap.
    @staticmethod
    def composite(input):
        return input / (1 + input.abs())
