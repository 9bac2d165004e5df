"""The double finds the faults that it is there to find. These tests call it directly, with kernels of their own."""

import contextlib
import ctypes
import signal
import subprocess
import sys
from ctypes import byref, c_char_p, c_size_t, c_uint, c_void_p
from pathlib import Path

import numpy as np
import pytest

import double

pytestmark = pytest.mark.double

INSTRUCTIONS = "cuda/common/instructions.cuh"
HEADERS = {
    "cstdint": "using uint16_t = unsigned short; using uint32_t = unsigned; using int64_t = long;"
    "using uint8_t = unsigned char; using int32_t = int; using uint64_t = unsigned long;",
    INSTRUCTIONS: (Path(__file__).parents[2] / "csrc" / INSTRUCTIONS),
}
OPTIONS = ["--gpu-architecture=sm_90", "--std=c++20", "--device-as-default-execution-space", "--no-cache"]
PROGRAM = """#include "cuda/common/instructions.cuh"
namespace tg::gpu { template <class T> T argument_of(void (*)(const T&)); }
void body(float* const& x) { [[maybe_unused]] const unsigned t = threadIdx.x; %s }
TG_ENTRY(entry, 64, body)
"""


class LaunchConfig(ctypes.Structure):
    _fields_ = (("sizes", c_uint * 7), ("stream", c_void_p), ("attributes", c_void_p), ("count", c_uint))


class RefusedError(Exception):
    pass


def call(name, *arguments):
    library = ctypes.CDLL("libcuda.so.1")
    if status := getattr(library, name)(*arguments):
        reason = c_char_p()
        library.cuGetErrorString(status, byref(reason))
        raise RefusedError(reason.value.decode())


def made_by(name, *arguments):
    call(name, byref(handle := c_void_p()), *arguments)
    return handle


def strings(texts):
    return (c_char_p * len(texts))(*(text.encode() for text in texts))


@contextlib.contextmanager
def refused(reason):
    with pytest.raises(RefusedError, match=reason):
        yield
    double.install().misuses -= 1


def compiled(body):
    texts = [text if isinstance(text, str) else text.read_text() for text in HEADERS.values()]
    program = made_by(
        "nvrtcCreateProgram", (PROGRAM % body).encode(), b"x", 2, strings(texts), strings(HEADERS)
    )
    output = ctypes.create_string_buffer(1 << 16)
    if ctypes.CDLL("libcuda.so.1").nvrtcCompileProgram(program, len(OPTIONS), strings(OPTIONS)):
        call("nvrtcGetProgramLog", program, output)
        raise SyntaxError(output.value.decode())
    call("nvrtcGetCUBIN", program, output)
    return made_by("cuModuleGetFunction", made_by("cuModuleLoadData", output), b"entry")


def launch(kernel, pointer, blocks=1, threads=64, shared=0, stream=None):
    config = LaunchConfig((blocks, 1, 1, threads, 1, 1, shared), stream)
    call("cuLaunchKernelEx", byref(config), kernel, (c_void_p * 1)(ctypes.addressof(pointer)), None)


def read(memory):
    values = np.empty(64, np.float32)
    call("cuMemcpyDtoHAsync_v2", c_void_p(values.ctypes.data), memory, c_size_t(values.nbytes), None)
    return values


@pytest.fixture
def memory():
    """64 floats on the GPU."""
    call("cuInit", 0)
    call("cuCtxSetCurrent", made_by("cuDevicePrimaryCtxRetain", 0))
    pointer = made_by("cuMemAlloc_v2", c_size_t(256))
    yield pointer
    call("cuMemFree_v2", pointer)


T = np.arange(64)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("__shared__ alignas(16) float s[64]; s[t] = t; __syncthreads(); x[t] = s[63 - t];", 63 - T),
        ("x[t] = __shfl_xor_sync(~0U, t, 5) + __shfl_up_sync(~0U, t, 2, 8);", (T ^ 5) + T - 2 * (T % 8 >= 2)),
        (
            "x[t] = __popc(__ballot_sync(~0U, t < 40)) + __popc(__match_any_sync(~0U, t / 4));",
            36 - T // 32 * 24,
        ),
        ("x[t] = 0; if (t < 8) x[t] = __shfl_sync(0xff, t, 3) + __syncthreads_count(t < 2);", 5 * (T < 8)),
    ],
)
def test_threads_work_together(memory, body, expected):
    kernel = compiled(body)
    for _ in range(2):
        launch(kernel, memory)
        np.testing.assert_array_equal(read(memory), expected)


def test_fresh_memory_is_poisoned_and_a_missing_barrier_shows(memory):
    assert np.isnan(read(memory)).all()
    kernel = compiled("__shared__ float s[64]; s[t] = 1; x[t] = s[0];")
    found = []
    for _ in range(4):
        launch(kernel, memory)
        found.append(np.isnan(read(memory)).any())
    assert found == [False, True, False, True]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("x[t + 1] = 0;", "thread 63 .* writes 4 bytes .* outside the GPU's memory"),
        ("x[t] = tg::gpu::dynamic_shared<float>()[t];", "outside its dynamic shared memory"),
        ("__shared__ float s[32]; s[t] = t; x[t] = s[t % 32];", "past the end of an array"),
        ("*reinterpret_cast<float4*>(x + 1) = float4{};", "misaligned"),
        ("x[t] = 5 / t;", "by zero"),
        ("if (t == 3) __syncthreads(); else __syncwarp(); x[t] = 0;", "deadlocked"),
        ("if (t < 32) __syncthreads();\nelse __syncthreads(); x[t] = 0;", "others at that of line"),
        ("x[t] = __shfl_sync(1, t, 0);", "not in its own mask"),
    ],
)
def test_a_faulty_kernel_is_stopped_at_the_wait(memory, body, reason):
    launch(compiled(body), memory)
    with refused(reason):
        call("cuStreamSynchronize", None)


def test_a_warning_of_the_real_compiler_is_an_error(memory):
    with pytest.raises(SyntaxError, match="never referenced"):
        compiled("int unused; x[t] = 0;")


def test_bad_launches_are_refused(memory):
    kernel = compiled("x[t] = 1;")
    for options in ({"threads": 96}, {"blocks": 0}, {"shared": 49 << 10}):
        with refused("cannot have|not allowed"):
            launch(kernel, memory, **options)
    on_host = np.zeros(64, np.float32)
    launch(kernel, c_void_p(on_host.ctypes.data))
    with refused("outside the GPU's memory"):
        call("cuStreamSynchronize", None)
    call("cuCtxSetCurrent", None)
    with refused("no current context"):
        launch(kernel, memory)
    call("cuCtxSetCurrent", made_by("cuDevicePrimaryCtxRetain", 0))


def test_pinned_memory_is_read_late_and_pageable_memory_at_once(memory):
    pinned = made_by("cuMemHostAlloc", c_size_t(256), 0)
    for source, expected in (
        (np.frombuffer((ctypes.c_float * 64).from_address(pinned.value), "f4"), 2),
        (np.empty(64, "f4"), 1),
    ):
        source[:] = 1
        call("cuMemcpyHtoDAsync_v2", memory, c_void_p(source.ctypes.data), c_size_t(256), None)
        source[:] = 2
        assert (read(memory) == expected).all()
    call("cuMemFreeHost", pinned)


def test_a_graph_keeps_the_arguments_of_its_capture(memory):
    stream, pointer, graph = made_by("cuStreamCreate", 1), c_void_p(memory.value), c_void_p()
    call("cuStreamBeginCapture_v2", stream, 2)
    launch(compiled("x[t] = 1;"), pointer, stream=stream)
    call("cuStreamEndCapture", stream, byref(graph))
    pointer.value = None
    assert np.isnan(read(memory)).all()
    call("cuGraphLaunch", made_by("cuGraphInstantiateWithFlags", graph, c_size_t(0)), None)
    assert (read(memory) == 1).all()

    call("cuStreamBeginCapture_v2", stream, 2)
    with refused("capturing"):
        call("cuStreamSynchronize", stream)


@pytest.mark.parametrize(("is_ordered", "expected"), [(True, 2), (False, 1)])
def test_a_graph_orders_only_what_its_events_do(memory, is_ordered, expected):
    main, side, graph = made_by("cuStreamCreate", 1), made_by("cuStreamCreate", 1), c_void_p()

    def hold_back(stream, until):
        call("cuEventRecord", event := made_by("cuEventCreate", 2), until)
        call("cuStreamWaitEvent", stream, event, 0)

    call("cuStreamBeginCapture_v2", main, 2)
    hold_back(side, until=main)
    launch(compiled("x[t] = 1;"), memory, stream=main)
    if is_ordered:
        hold_back(side, until=main)
    launch(compiled("x[t] = 2;"), memory, stream=side)
    hold_back(main, until=side)
    call("cuStreamEndCapture", main, byref(graph))
    call("cuGraphLaunch", made_by("cuGraphInstantiateWithFlags", graph, c_size_t(0)), None)
    assert (read(memory) == expected).all()

    call("cuStreamBeginCapture_v2", main, 2)
    hold_back(side, until=main)
    launch(compiled("x[t] = 2;"), memory, stream=side)
    with refused("not joined"):
        call("cuStreamEndCapture", main, byref(graph))


def test_the_host_cannot_touch_the_gpus_memory():
    program = """if True:
        from ctypes import *
        driver, handle = CDLL("libcuda.so.1"), c_void_p()
        driver.cuInit(0), driver.cuDevicePrimaryCtxRetain(byref(handle), 0), driver.cuCtxSetCurrent(handle)
        assert driver.cuMemAlloc_v2(byref(handle), c_size_t(8)) == 0
        assert driver.cuMemcpyDtoHAsync_v2(byref(c_double()), handle, c_size_t(8), None) == 0
        string_at(handle, 8)
    """
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == -signal.SIGSEGV
