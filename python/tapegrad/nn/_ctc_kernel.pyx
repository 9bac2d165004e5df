# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Connectionist temporal classification (Graves et al., 2006), on the public interface for compiled ops.

A path goes through the states blank, label 1, blank, label 2, ..., blank. At each step it stays, moves on by
one, or skips a blank between two different labels. Everything is a logarithm, in double precision.
"""

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int64_t
cimport tapegrad_op as op

import tapegrad as tg

op.import_tapegrad()


# log1p, which takes several times as long as log.
cdef inline double log_of_one_plus(double x) noexcept nogil:
    return x * (1 - x * (0.5 - x * (1 / 3.0 - x / 4))) if x < 1e-4 else log(1 + x)


cdef inline double log_add(double a, double b, double c) noexcept nogil:
    if b > a:
        a, b = b, a
    if c > a:
        a, c = c, a
    if a == -INFINITY:
        return a + b + c
    return a + log_of_one_plus(exp(b - a) + (0 if c == -INFINITY else exp(c - a)))


cdef class Batch:
    """The caller has checked the lengths and the labels."""

    cdef const double[:, :, ::1] log_probs  # (time, batch, classes)
    cdef const int64_t[:, ::1] states  # (batch, 2 * longest + 1): each state's class
    cdef const int64_t[::1] input_lengths, target_lengths
    cdef double[:, :, ::1] alpha  # (batch, time, states): all the paths so far that end in a state
    cdef double[:, :, ::1] beta  # (batch, 2, states): all the ways to finish from a state, at two times
    cdef double[::1] losses
    cdef double[:, :, ::1] slopes  # of each loss by its log-probabilities

    cdef inline bint can_skip_to(self, int64_t n, int64_t s) noexcept nogil:
        return s >= 2 and self.states[n, s] != self.states[n, s - 2]

    cdef void forward(self, int64_t n) noexcept nogil:
        cdef int64_t steps = self.input_lengths[n], count = 2 * self.target_lengths[n] + 1, t, s
        cdef double total
        if steps == 0:
            self.losses[n] = 0 if count == 1 else INFINITY
            return
        for t in range(steps):
            for s in range(count):
                if t == 0:
                    total = 0 if s < 2 else -INFINITY
                else:
                    total = log_add(
                        self.alpha[n, t - 1, s],
                        self.alpha[n, t - 1, s - 1] if s > 0 else -INFINITY,
                        self.alpha[n, t - 1, s - 2] if self.can_skip_to(n, s) else -INFINITY,
                    )
                self.alpha[n, t, s] = total + self.log_probs[t, n, self.states[n, s]]
        total = self.alpha[n, steps - 1, count - 2] if count > 1 else -INFINITY
        self.losses[n] = -log_add(self.alpha[n, steps - 1, count - 1], total, -INFINITY)

    # The slope by log_probs[t, c] is minus the share of the paths that emit c at time t.
    cdef void backward(self, int64_t n) noexcept nogil:
        cdef int64_t steps = self.input_lengths[n], count = 2 * self.target_lengths[n] + 1, t, s, now, later
        cdef double total
        if self.losses[n] == INFINITY:
            return
        for t in range(steps - 1, -1, -1):
            now, later = t & 1, 1 - (t & 1)
            for s in range(count):
                if t == steps - 1:
                    total = 0 if s >= count - 2 else -INFINITY
                else:
                    total = log_add(
                        self.beta[n, later, s],
                        self.beta[n, later, s + 1] if s + 1 < count else -INFINITY,
                        self.beta[n, later, s + 2] if s + 2 < count and self.can_skip_to(n, s + 2) else -INFINITY,
                    )
                self.slopes[t, n, self.states[n, s]] -= exp(self.alpha[n, t, s] + total + self.losses[n])
                self.beta[n, now, s] = total + self.log_probs[t, n, self.states[n, s]]


cdef void run_forward(void* batch, int64_t n) noexcept nogil:
    (<Batch>batch).forward(n)


cdef void run_both(void* batch, int64_t n) noexcept nogil:
    (<Batch>batch).forward(n)
    (<Batch>batch).backward(n)


def losses_and_slopes(log_probs, states, input_lengths, target_lengths, bint wants_slopes):
    """Each sequence's loss, and if wanted its gradient, in float64."""
    cdef int64_t size = log_probs.size(1)
    cdef Batch batch = Batch()
    cdef op.Task task = run_both if wants_slopes else run_forward
    losses = tg.empty(size, dtype=tg.float64)
    slopes = tg.zeros(log_probs.shape if wants_slopes else (0, 0, 0), dtype=tg.float64)
    batch.log_probs = op.elements(log_probs.double())
    batch.states = op.elements(states)
    batch.input_lengths = op.elements(input_lengths)
    batch.target_lengths = op.elements(target_lengths)
    batch.alpha = op.writable(tg.empty(size, log_probs.size(0), states.size(1), dtype=tg.float64))
    batch.beta = op.writable(tg.empty(size, 2, states.size(1), dtype=tg.float64))
    batch.losses = op.writable(losses)
    batch.slopes = op.writable(slopes)
    with nogil:
        op.parallel_for(size, task, <void*>batch)
    return losses, slopes
