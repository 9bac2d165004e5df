cmake_minimum_required(VERSION 3.22)
project(tapegrad LANGUAGES C CXX)

option(TAPEGRAD_PYTHON "Build the Python extension" ON)
option(TAPEGRAD_TESTS "Build the C++ tests" OFF)
option(TAPEGRAD_WERROR "Treat warnings as errors" OFF)
option(TAPEGRAD_UNITY "Compile each folder as one file: a clean build is faster, and a rebuild slower" OFF)
option(TAPEGRAD_SYSTEM_BLAS "Link the system's BLAS and LAPACK instead of bundling OpenBLAS" ${APPLE})
set(TAPEGRAD_SANITIZE "" CACHE STRING "Build for a sanitizer: address (with undefined behaviour) or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# Only the loops get -O3: a clean build has to fit four minutes on two cores.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(loop_optimization -O3)
if(TAPEGRAD_SANITIZE)
  include(cmake/Sanitize.cmake)
endif()
set(CMAKE_C_FLAGS_RELEASE ${CMAKE_CXX_FLAGS_RELEASE})

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-math-errno
                    $<$<BOOL:${TAPEGRAD_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # GCC clears a small struct with `rep stos`, which is slow to start. That shows in the time of a small op.
  add_compile_options(-mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign -fno-plt)
endif()
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # Where every CPU can fuse a product with a sum, compilers do so at will. Only the vector loops are written for that.
  add_compile_options(-ffp-contract=off)
endif()
if(APPLE)
  add_compile_definitions(_REENTRANT)  # which declares lgamma_r
endif()
include_directories(csrc)
find_package(Threads REQUIRED)

if(TAPEGRAD_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
endif()
include(cmake/Packages.cmake)
include(cmake/Blas.cmake)
include(cmake/Sources.cmake)

# The bindings are the largest file of a unity build. As the first library they start first, and do not run alone at the end.
if(TAPEGRAD_PYTHON)
  find_package(pybind11 3 CONFIG REQUIRED)
  sources_of(binding_sources bindings)
  add_library(bindings STATIC ${binding_sources})
  target_link_libraries(bindings PRIVATE tapegrad_blas Python::Module pybind11::headers)
  target_include_directories(bindings PRIVATE python/tapegrad/include)
  target_precompile_headers(bindings PRIVATE <pybind11/pybind11.h> <complex> <span>)
  # The linker takes from a library only what something refers to.
  file(CONFIGURE OUTPUT module_entry.c CONTENT "void* PyInit__C(void);\nvoid* (*tapegrad_entry)(void) = PyInit__C;\n")
endif()

# The vector loops, once for each instruction set.
file(GLOB_RECURSE simd_sources CONFIGURE_DEPENDS csrc/cpu/simd/*.cpp)
function(add_instruction_set name)
  add_library(simd_${name} OBJECT ${simd_sources})
  target_compile_definitions(simd_${name} PRIVATE TG_ISA=${name})
  target_compile_options(simd_${name} PRIVATE ${loop_optimization} -ffp-contract=fast -fno-trapping-math -Wno-psabi
                         ${ARGN})
  target_sources(tapegrad PRIVATE $<TARGET_OBJECTS:simd_${name}>)
endfunction()

# The GPU's kernels are text in the library, which NVRTC compiles when they are first used.
file(GLOB_RECURSE gpu_text CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/csrc csrc/cuda/*.cuh csrc/kernels/formulas/*.h)
list(APPEND gpu_text core/dtype_list.h core/philox.h kernels/fn.h)
list(JOIN gpu_text "," gpu_text_names)
list(TRANSFORM gpu_text PREPEND ${PROJECT_SOURCE_DIR}/csrc/)
add_custom_command(
  OUTPUT embedded_files.cpp DEPENDS ${gpu_text} cmake/Embed.cmake
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/csrc -DFILES=${gpu_text_names} -DOUTPUT=embedded_files.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

# Everything but the bindings: a C++ library that knows nothing of Python.
sources_of(kernel_sources cpu)
sources_of(other_sources core kernels cuda autograd ops transforms)
add_library(tapegrad STATIC ${kernel_sources} ${other_sources} ${PROJECT_BINARY_DIR}/embedded_files.cpp)
target_link_libraries(tapegrad PUBLIC tapegrad_blas Threads::Threads ${CMAKE_DL_LIBS})
target_precompile_headers(tapegrad PRIVATE <algorithm> <atomic> <cmath> <complex> <memory> <mutex> <optional> <span>
                          <string> <vector>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # At -O2, GCC vectorizes only loops that need no tail.
  set_source_files_properties(${kernel_sources} PROPERTIES COMPILE_OPTIONS "-ftree-vectorize;-fvect-cost-model=dynamic")
endif()

add_instruction_set(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_instruction_set(avx2 -mavx2 -mfma)
  add_instruction_set(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mprefer-vector-width=512)
endif()

include(cmake/Install.cmake)

if(TAPEGRAD_PYTHON)
  python_add_library(_C MODULE WITH_SOABI ${PROJECT_BINARY_DIR}/module_entry.c)
  target_link_libraries(_C PRIVATE bindings tapegrad)
  if(APPLE)
    set_target_properties(_C PROPERTIES INSTALL_RPATH "@loader_path/_libs")
  else()
    set_target_properties(_C PROPERTIES INSTALL_RPATH "$ORIGIN/_libs")
  endif()
  install(TARGETS _C LIBRARY DESTINATION tapegrad)
  package_files(pybind11_licence pybind11 "/licenses/LICENSE$")
  if(pybind11_licence)
    install(FILES ${pybind11_licence} DESTINATION tapegrad/_libs RENAME LICENSE-pybind11.txt)
  endif()

  # The library's own Cython op, built as a user's would be: against the shipped header and .pxd alone.
  set(public_headers ${CMAKE_CURRENT_SOURCE_DIR}/python/tapegrad/include)
  set(ctc_source ${CMAKE_CURRENT_SOURCE_DIR}/python/tapegrad/nn/_ctc_kernel.pyx)
  add_custom_command(
    OUTPUT _ctc_kernel.c DEPENDS ${ctc_source} ${public_headers}/tapegrad_op.pxd
    COMMAND Python::Interpreter -m cython -3 -I ${public_headers} ${ctc_source} -o _ctc_kernel.c)
  python_add_library(_ctc_kernel MODULE WITH_SOABI ${CMAKE_CURRENT_BINARY_DIR}/_ctc_kernel.c)
  target_include_directories(_ctc_kernel PRIVATE ${public_headers})
  target_compile_options(_ctc_kernel PRIVATE -w)
  install(TARGETS _ctc_kernel LIBRARY DESTINATION tapegrad/nn)
endif()

if(TAPEGRAD_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
