# What a differentiable op written in Cython needs. Add tapegrad.get_include() to both include paths.

from libc.stdint cimport int64_t


cdef extern from "tapegrad.h":
    ctypedef void (*Task "TapegradTask")(void* context, int64_t index) noexcept nogil
    int import_tapegrad "tapegrad_import"() except -1
    void parallel_for "tapegrad_parallel_for"(int64_t count, Task task, void* context) noexcept nogil


cdef inline object elements(object tensor):
    """A tensor's elements in row-major order, to assign to a const typed memoryview. It copies only if it must."""
    return tensor.detach().contiguous().numpy()


cdef inline object writable(object tensor):
    """The memory of a result that the op has just made, to assign to a typed memoryview and fill."""
    return tensor.numpy()
