# Each target makes .venv, and installs into it what it needs.
PYTHON ?= python3
# The supported versions, for `wheel` and `test-pythons`.
PYTHONS ?= python3.10 python3.11 python3.12 python3.13 python3.14
BIN := .venv/bin
BUILD := build/dev
# ON compiles each folder of csrc/ as one file. OFF makes a clean build slower, and a rebuild faster.
UNITY ?= ON
CORES := $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
PYTEST_OPTIONS := -q --numprocesses $(CORES) --maxprocesses 8 --dist worksteal
PYTEST := $(BIN)/pytest $(PYTEST_OPTIONS)
export PATH := $(CURDIR)/$(BIN):$(PATH)

cpu_has = $(shell grep -sqw $(1) /proc/cpuinfo && echo yes)
CPP_SOURCES := $(shell find csrc examples/cpp tests/cpp tests/cuda -name '*.cpp' -o -name '*.hpp' -o -name '*.h' -o -name '*.cuh')

.PHONY: build demo test test-sanitize test-peers test-portable test-avx512 test-wheel fuzz lint format stubs docs bench wheel clean
.PHONY: test-libraries test-libraries-quick test-cpp-package test-double test-cuda test-cuda-headers bench-cuda test-pythons pythons
.PHONY: test-macos-compiles

.venv/.pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.1'
	touch $@

.venv/.group-%: pyproject.toml | .venv/.pip
	$(BIN)/pip install --quiet --group $*
	touch $@

BUILD_OPTIONS := --no-build-isolation -Cbuild-dir=$(BUILD) -Ccmake.define.TAPEGRAD_UNITY=$(UNITY) \
  -Ccmake.define.TAPEGRAD_TESTS=ON -Ccmake.define.TAPEGRAD_WERROR=ON -Ccmake.define.CMAKE_EXPORT_COMPILE_COMMANDS=ON

# An editable install, with the C++ tests and with warnings as errors. It rebuilds only what changed.
build: .venv/.group-build
	$(BIN)/pip install --quiet --editable . $(BUILD_OPTIONS)

demo: build
	$(BIN)/tapegrad train --out runs/demo --overwrite

test: build test-cpp-package .venv/.group-test
	$(BIN)/ctest --test-dir $(BUILD) --parallel $(CORES) --output-on-failure
	$(PYTEST)
	$(PYTEST) tests/cuda

# Installs the C++ library that `build` made, and builds and runs the example against that package alone.
test-cpp-package: build
	rm -rf build/package
	$(BIN)/cmake --install $(BUILD) --component cpp --prefix build/package/prefix >/dev/null
	$(BIN)/cmake -S examples/cpp -B build/package/example -G Ninja --log-level=WARNING \
	  -DCMAKE_PREFIX_PATH=$(CURDIR)/build/package/prefix -DCMAKE_CXX_FLAGS='-Wall -Wextra -Werror'
	$(BIN)/cmake --build build/package/example
	build/package/example/fit_sine

# Each interpreter gets an environment and a build of its own. Python 3.10 gets the oldest NumPy that we support.
test-pythons: pythons .venv/.pip
	set -e; for python in $(PYTHONS); do \
	  home=$(CURDIR)/build/pythons/$$($$python -c 'import sys; print(sys.implementation.cache_tag)')-$(notdir $(CXX)); \
	  $$python -m venv $$home/venv; \
	  $(BIN)/pip --python $$home/venv install --quiet . -Cbuild-dir=$$home/build --group test --group build \
	    'numpy==1.26.*; python_version == "3.10"'; \
	  PATH=$$home/venv/bin:$$PATH pytest $(PYTEST_OPTIONS); \
	done

pythons:
	@for python in $(PYTHONS); do \
	  $$python -c '' || { echo "$$python does not run. Install it, or name the interpreters in PYTHONS." >&2; exit 1; }; \
	done

# The last part of `test`: the CUDA device, on a double of NVIDIA's libraries.
test-double: build .venv/.group-test
	$(PYTEST) tests/cuda

# The same on a real GPU. `make test-cuda INSTALLED=python3` tests the wheel that this interpreter has, and neither
# builds nor downloads; it needs the cuda extra, pytest, pytest-xdist, scipy, mpmath and hypothesis.
test-cuda: $(if $(INSTALLED),,build .venv/.group-test .venv/.group-cuda)
	$(or $(INSTALLED),$(BIN)/python) -m pytest $(PYTEST_OPTIONS) tests/cuda --real-gpu

test-cuda-headers: .venv/.group-cuda
	$(CXX) -std=c++20 -fsyntax-only -Wall -Werror -Icsrc tests/cuda/declarations.cpp \
	  -isystem $$($(BIN)/python -c 'import nvidia; print(nvidia.__path__[0])')/cu13/include

# Beside the usual build, which stays the installed one.
sanitized-%: build
	$(BIN)/cmake -S . -B build/$* -G Ninja --log-level=WARNING -DTAPEGRAD_SANITIZE=$* -DTAPEGRAD_TESTS=ON -DTAPEGRAD_UNITY=ON \
	  -DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python -Dpybind11_DIR=$$($(BIN)/python -m pybind11 --cmakedir)
	$(BIN)/cmake --build build/$* --parallel $(CORES) -- --quiet

# TSan takes every test with "thread" in its name or its file's. It cannot start threads in a forked child.
test-sanitize: sanitized-address sanitized-thread .venv/.group-test
	tools/sanitized/run address $(BIN)/ctest --test-dir build/address --parallel $(CORES) --output-on-failure
	tools/sanitized/run address $(PYTEST) -m 'not unsanitized'
	tools/sanitized/run thread $(BIN)/ctest --test-dir build/thread --parallel $(CORES) --output-on-failure
	tools/sanitized/run thread $(PYTEST) -m 'not unsanitized' -k 'thread and not fork'

test-portable: build .venv/.group-test
	tools/emulated

# Compiles the C++ for macOS on Arm, unoptimized. Nothing is linked or run.
test-macos-compiles: .venv/.group-build .venv/.group-macos
	$(BIN)/cmake -S . -B build/macos -G Ninja --log-level=WARNING --toolchain cmake/aarch64-macos.cmake -DCMAKE_BUILD_TYPE=None \
	  -DTAPEGRAD_UNITY=ON -DTAPEGRAD_WERROR=ON -DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python \
	  -Dpybind11_DIR=$$($(BIN)/python -m pybind11 --cmakedir)
	$(BIN)/cmake --build build/macos --parallel $(CORES) --target tapegrad bindings -- --quiet

test-avx512: build
	tools/run-in-bochs $(BUILD)/tests/cpp/cpp_tests instruction_sets.cpp

# atheris sees no coverage under ASan, so the readers' inputs are found without it, and then run under it.
fuzz: sanitized-address .venv/.group-test
	$(BIN)/pip install --quiet atheris
	$(BIN)/python tools/fuzz.py all -max_total_time=30
	for reader in load headers sparse; do tools/sanitized/run address $(BIN)/python tools/fuzz.py $$reader -runs=0 || exit; done
	tools/sanitized/run address $(BIN)/python tools/fuzz.py einsum -max_total_time=30

test-peers: build .venv/.group-test .venv/.group-peers
	$(PYTEST) tests/peers

# Other people's libraries, in an environment of their own that has torch-shim/ in the place of PyTorch. The wheel is
# made of what `build` compiled.
LIBRARIES := build/libraries
test-libraries test-libraries-quick: build
	rm -rf $(LIBRARIES)/wheel
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir $(LIBRARIES)/wheel . $(BUILD_OPTIONS)
	$(PYTHON) -m venv --without-pip $(LIBRARIES)/venv
	$(BIN)/pip --python $(LIBRARIES)/venv install --quiet --no-deps --force-reinstall $(LIBRARIES)/wheel/*.whl
	$(BIN)/pip --python $(LIBRARIES)/venv install --quiet --no-compile ./torch-shim --group $(@:test-%=%)
	$(LIBRARIES)/venv/bin/pytest -q tests/libraries $(if $(findstring quick,$@),-m 'not slow')

lint: build .venv/.group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python tools/stubs.py --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP_SOURCES)
	$(BIN)/python tools/tidy.py $(BUILD)

format: .venv/.group-lint
	$(BIN)/ruff check --quiet --fix-only .
	$(BIN)/ruff format --quiet .
	$(BIN)/clang-format -i $(CPP_SOURCES)

stubs: build .venv/.group-lint
	$(BIN)/python tools/stubs.py

docs: build
	$(BIN)/python tools/reference.py

# Without the BF16 instructions, PyTorch's autocast is many times slower than its float32, and no peer.
bench: build .venv/.group-bench
	$(BIN)/python bench/steps.py
	$(if $(call cpu_has,avx512f),$(BIN)/python bench/compare.py --avx2)
	$(BIN)/python bench/inference.py
	$(if $(call cpu_has,avx512_bf16),$(BIN)/python bench/mixed_precision.py)
	$(BIN)/python bench/compilers.py
	$(BIN)/python bench/scaling.py
	$(BIN)/python bench/sharing.py
	$(BIN)/python bench/blas.py
	$(BIN)/python bench/modes.py
	$(BIN)/python bench/loops.py
	$(BIN)/python bench/ops.py
	$(BIN)/python bench/fft.py --threads 1
	$(BIN)/python bench/linear_algebra.py --backward
	$(BIN)/python bench/resize.py
	$(BIN)/python bench/loading.py
	$(BIN)/python bench/sparse.py
	$(BIN)/python bench/language_models.py
	$(BIN)/python bench/libraries.py
	$(BIN)/mpiexec -n 2 $(BIN)/python bench/ranks.py

# Needs a GPU, and a PyTorch that was built for CUDA 13. INSTALLED is as for test-cuda.
bench-cuda: $(if $(INSTALLED),,build .venv/.group-peers .venv/.group-cuda)
	for precision in float32 tf32 bf16; do $(or $(INSTALLED),$(BIN)/python) bench/gpu.py --precision $$precision || exit; done

# An sdist, a wheel built from that for each interpreter, and from those the manylinux wheels.
wheel: pythons .venv/.group-wheel
	rm -rf dist build/wheel
	$(BIN)/python -m build --sdist
	set -e; for python in $(PYTHONS); do \
	  $(BIN)/pip --python $$(command -v $$python) wheel --quiet --no-deps --wheel-dir build/wheel dist/*.tar.gz; \
	done
	$(BIN)/auditwheel repair --wheel-dir dist build/wheel/*.whl

test-wheel: wheel
	set -e; for python in $(PYTHONS); do \
	  $$python tools/try_install.py dist/*-cp$$($$python -c 'import sysconfig; print(sysconfig.get_config_var("py_version_nodot"))')-*.whl; \
	done

clean:
	rm -rf build dist runs/demo
