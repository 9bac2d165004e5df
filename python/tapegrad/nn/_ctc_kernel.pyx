# cython: boundscheck=False, wraparound=False, initializedcheck=False, cdivision=True
"""Connectionist temporal classification (Graves et al., 2006), on the public interface for compiled ops.

A path goes through the states blank, label 1, blank, label 2, ..., blank. At each step it stays, moves on by
one, or skips a blank between two different labels. A probability keeps its own exponent, so none underflows, and
a sum takes no logarithm.
"""

from libc.math cimport INFINITY, exp, fabs, log, log1p
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free, malloc
cimport tapegrad_op as op

from array import array

import tapegrad as tg

op.import_tapegrad()


# factor * exp(power). The power is a multiple of 128, or -inf for zero, and the factor is within exp(64) of 1.
cdef struct Chance:
    double factor, power


cdef double UP = exp(128), DOWN = exp(-128), HIGH = exp(64), LOW = exp(-64)
cdef Chance NEVER = Chance(1, -INFINITY), ALWAYS = Chance(1, 0)
cdef double[8] STEPS_DOWN = [exp(128 - 128 * k) for k in range(7)] + [0]


cdef inline Chance from_log(double x) noexcept nogil:
    if fabs(x) <= 64 or not x < INFINITY:
        return Chance(exp(x), 0)
    if fabs(x) > 2.0**58:
        return Chance(1, x)
    cdef double power = 128.0 * <int64_t>(x / 128 + (0.5 if x > 0 else -0.5))
    return Chance(exp(x - power), power)


cdef inline double factor_at(Chance a, double power) noexcept nogil:
    return a.factor * (1 if a.power == power else DOWN if a.power == power - 128 else 0)


cdef inline Chance total_of(Chance a, Chance b, Chance c) noexcept nogil:
    cdef double power = max(a.power, b.power, c.power)
    return Chance(factor_at(a, power) + factor_at(b, power) + factor_at(c, power), power)


cdef inline Chance product_of(Chance a, Chance b) noexcept nogil:
    cdef double factor = a.factor * b.factor, power = a.power + b.power
    if factor < LOW:
        return Chance(factor * UP, power - 128)
    if factor > HIGH:
        return Chance(factor * DOWN, power + 128)
    return Chance(factor, power)


# a b / whole, which is no more than 1.
cdef inline double share_of(Chance a, Chance b, Chance whole) noexcept nogil:
    cdef double steps = (whole.power - a.power - b.power) / 128 + 1
    return a.factor * b.factor / whole.factor * STEPS_DOWN[<int>(7 if not steps < 7 else max(steps, 0))]


cdef inline double log_add(double a, double b, double c) noexcept nogil:
    if b > a:
        a, b = b, a
    if c > a:
        a, c = c, a
    return a + b + c if a == -INFINITY else a + log1p(exp(b - a) + exp(c - a))


# One sequence, and its room to work in. A row of states has two that no path reaches before it, and two after.
cdef struct Sequence:
    bint is_double
    int64_t steps, count, stride  # the last from one step's log-probabilities or slopes to the next's
    const char* log_probs
    char* slopes
    int64_t* classes  # of each state
    Chance* emitted  # each state's probability at one step
    Chance* rows


cdef inline double log_prob(const Sequence* q, int64_t t, int64_t s) noexcept nogil:
    cdef int64_t at = t * q.stride + q.classes[s]
    return (<const double*>q.log_probs)[at] if q.is_double else (<const float*>q.log_probs)[at]


cdef inline void emit(const Sequence* q, int64_t t) noexcept nogil:
    cdef int64_t s
    q.emitted[0] = from_log(log_prob(q, t, 0))
    for s in range(1, q.count, 2):
        q.emitted[s], q.emitted[s + 1] = from_log(log_prob(q, t, s)), q.emitted[0]


cdef inline Chance* row_of(const Sequence* q, int64_t row) noexcept nogil:
    return q.rows + row * (q.count + 4) + 2


cdef inline Chance* opened_row(const Sequence* q, int64_t number) noexcept nogil:
    cdef Chance* row = row_of(q, number)
    (row - 2)[0] = (row - 1)[0] = row[q.count] = row[q.count + 1] = NEVER
    return row


# Row (t + 1) % rows gets all the paths that are in each state after step t. Gives those that finish.
cdef Chance forward(const Sequence* q, int64_t rows) noexcept nogil:
    cdef Chance* now = opened_row(q, 0)
    cdef Chance* before
    cdef int64_t t, s
    for s in range(q.count):
        now[s] = ALWAYS if s == 0 else NEVER
    for t in range(q.steps):
        before, now = now, opened_row(q, (t + 1) % rows)
        emit(q, t)
        for s in range(q.count):
            now[s] = product_of(
                total_of(before[s], before[s - 1], before[s - 2] if q.classes[s] != q.classes[s - 2] else NEVER),
                q.emitted[s],
            )
    return product_of(total_of(now[q.count - 1], now[q.count - 2], NEVER), ALWAYS)


# The slope by log_probs[t, c] is minus the share of the paths that emit c at time t. `shares` is a zero for each class.
cdef void backward(const Sequence* q, Chance whole, double* shares) noexcept nogil:
    cdef Chance* later = opened_row(q, q.steps + 1)  # all the ways to finish from each state
    cdef Chance* so_far
    cdef Chance ahead
    cdef int64_t t, s, at
    cdef double blanks, share
    for s in range(q.count):
        later[s] = ALWAYS if s == q.count - 1 else NEVER
    for t in range(q.steps - 1, -1, -1):
        emit(q, t)
        so_far, blanks = row_of(q, t + 1), 0
        for s in range(q.count):
            ahead = total_of(later[s], later[s + 1], later[s + 2] if q.classes[s] != q.classes[s + 2] else NEVER)
            later[s] = product_of(ahead, q.emitted[s])
            share = share_of(so_far[s], ahead, whole)
            if s & 1:
                shares[q.classes[s]] += share
            else:
                blanks += share
        shares[q.classes[0]] += blanks
        for s in range(-1, q.count, 2):  # the state before the first is a blank
            at, share = t * q.stride + q.classes[s], shares[q.classes[s]]
            shares[q.classes[s]] = 0
            if q.is_double:
                (<double*>q.slopes)[at] -= share
            else:
                (<float*>q.slopes)[at] -= <float>share


# The loss again, in logarithms, which keep the digits of a probability that is close to 1.
cdef double loss_by_logarithms(const Sequence* q) noexcept nogil:
    cdef double* row = <double*>q.rows + 2
    cdef int64_t t, s
    for s in range(-2, q.count):
        row[s] = 0 if s == 0 else -INFINITY
    for t in range(q.steps):
        for s in range(q.count - 1, -1, -1):
            row[s] = log_prob(q, t, s) + log_add(
                row[s], row[s - 1], row[s - 2] if q.classes[s] != q.classes[s - 2] else -INFINITY
            )
    return 0 - log_add(row[q.count - 1], row[q.count - 2], -INFINITY)


cdef enum Fault:
    NONE, STRAY_LABEL, NO_MEMORY


cdef struct Batch:
    Sequence first
    int64_t classes, blank
    const int64_t* labels
    const int64_t* spans  # (3, batch): the input's length, where its labels start, and how many there are
    int64_t size
    double* losses
    char* faults


cdef Fault solve(const Batch* batch, int64_t n, Sequence* q, int64_t rows, double* shares) noexcept nogil:
    cdef const int64_t* labels = batch.labels + batch.spans[batch.size + n]
    cdef int64_t s
    for s in range(-2, q.count + 2):
        q.classes[s] = labels[s // 2] if 0 < s < q.count and s & 1 else batch.blank
        if not 0 <= q.classes[s] < batch.classes:
            return STRAY_LABEL
    cdef Chance whole = forward(q, rows)
    cdef double loss = -(whole.power + log(whole.factor))
    if q.slopes and loss != INFINITY:
        backward(q, whole, shares)
    batch.losses[n] = loss_by_logarithms(q) if fabs(loss) < (1 if q.is_double else 1e-6) else loss
    return NONE


cdef void run(void* context, int64_t n) noexcept nogil:
    cdef const Batch* batch = <const Batch*>context
    cdef Sequence q = batch.first
    cdef int64_t start = n * batch.classes * (8 if q.is_double else 4)
    q.steps, q.count = batch.spans[n], 2 * batch.spans[2 * batch.size + n] + 1
    q.log_probs += start
    if q.slopes:
        q.slopes += start
    cdef int64_t rows = q.steps + 2 if q.slopes else 2
    cdef int64_t* classes = <int64_t*>malloc((q.count + 4) * sizeof(int64_t))
    cdef double* shares = <double*>calloc(batch.classes if q.slopes else 1, sizeof(double))
    q.emitted = <Chance*>malloc((rows + 1) * (q.count + 4) * sizeof(Chance))
    batch.faults[n] = NO_MEMORY
    if classes and shares and q.emitted:
        q.classes, q.rows = classes + 2, q.emitted + q.count
        batch.faults[n] = solve(batch, n, &q, rows, shares)
    free(classes)
    free(shares)
    free(q.emitted)


def losses_and_slopes(log_probs, labels, spans, int64_t blank, bint wants_slopes):
    """Each sequence's loss in float64, and if wanted its gradient.

    `log_probs` is float32 or float64. The caller has checked the blank and the spans, which are as in `Batch`.
    """
    cdef Batch batch
    _, batch.size, batch.classes = log_probs.shape
    losses = log_probs.new_empty(batch.size, dtype=tg.float64)
    slopes = log_probs.new_zeros(log_probs.shape) if wants_slopes else None
    faults = bytearray(batch.size)
    log_probs, labels, numbers = log_probs.contiguous(), labels.contiguous(), array("q", sum(spans, []))
    batch.first.is_double, batch.first.stride = log_probs.dtype == tg.float64, batch.size * batch.classes
    # By address, since writes through NumPy's arrays are watched for, at the price of a pass over each.
    batch.first.log_probs = <const char*><size_t>log_probs.data_ptr()
    batch.first.slopes = <char*><size_t>(slopes.data_ptr() if wants_slopes else 0)
    batch.labels, batch.spans = <const int64_t*><size_t>labels.data_ptr(), <const int64_t*><size_t>numbers.buffer_info()[0]
    batch.losses, batch.faults, batch.blank = <double*><size_t>losses.data_ptr(), faults, blank
    with nogil:
        op.parallel_for(batch.size, run, &batch)
    if STRAY_LABEL in faults:
        raise IndexError(f"ctc_loss: a label is outside the {batch.classes} classes")
    if NO_MEMORY in faults:
        raise MemoryError(f"ctc_loss: no room for the paths through an input of shape {tuple(log_probs.shape)}")
    return losses, slopes
