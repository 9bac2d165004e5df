# Defines the target tapegrad_blas: OpenBLAS from the scipy-openblas32 wheel, or the system's libraries.
# On macOS those are Accelerate, as it is since macOS 13.3.
add_library(tapegrad_blas INTERFACE)

if(TAPEGRAD_SYSTEM_BLAS AND APPLE)
  target_link_libraries(tapegrad_blas INTERFACE "-framework Accelerate")
  target_compile_definitions(tapegrad_blas INTERFACE TG_ACCELERATE)
  return()
elseif(TAPEGRAD_SYSTEM_BLAS)
  find_package(LAPACK REQUIRED)
  target_link_libraries(tapegrad_blas INTERFACE LAPACK::LAPACK)
  return()
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
package_files(openblas_library scipy-openblas32 "/libscipy_openblas[^/]*\\.(so|dylib)$")
package_files(openblas_libraries scipy-openblas32 "\\.(so(\\.[0-9.]+)?|dylib)$")
package_files(openblas_licence scipy-openblas32 "/LICENSE[^/]*$")
if(NOT openblas_library)
  message(FATAL_ERROR "Install scipy-openblas32 for ${Python_EXECUTABLE}, or pass -DTAPEGRAD_SYSTEM_BLAS=ON")
endif()

target_link_libraries(tapegrad_blas INTERFACE "$<BUILD_INTERFACE:${openblas_library}>")
target_compile_definitions(tapegrad_blas INTERFACE TG_BUNDLED_BLAS)
# Its makers do not support that wheel as a run-time dependency, so ours carries the library, as NumPy's does.
if(TAPEGRAD_PYTHON)
  install(PROGRAMS ${openblas_libraries} DESTINATION tapegrad/_libs)
  install(FILES ${openblas_licence} DESTINATION tapegrad/_libs)
endif()
