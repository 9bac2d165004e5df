# Defines the target tapegrad_blas: OpenBLAS from the scipy-openblas32 wheel, or the system's libraries.
add_library(tapegrad_blas INTERFACE)

if(TAPEGRAD_SYSTEM_BLAS)
  find_package(LAPACK REQUIRED)
  target_link_libraries(tapegrad_blas INTERFACE LAPACK::LAPACK)
  return()
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.metadata as m; print(*(f.locate() for f in m.files('scipy-openblas32')), sep=';')"
  OUTPUT_VARIABLE wheel_files OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "Install scipy-openblas32 for ${Python_EXECUTABLE}, or pass -DTAPEGRAD_SYSTEM_BLAS=ON")
endif()

function(wheel_files_matching result pattern)
  list(FILTER wheel_files INCLUDE REGEX "${pattern}")
  set(${result} "${wheel_files}" PARENT_SCOPE)
endfunction()
wheel_files_matching(openblas_library "/libscipy_openblas[^/]*\\.(so|dylib)$")
wheel_files_matching(openblas_libraries "\\.(so(\\.[0-9.]+)?|dylib)$")
wheel_files_matching(openblas_licence "/LICENSE[^/]*$")

target_link_libraries(tapegrad_blas INTERFACE "${openblas_library}")
target_compile_definitions(tapegrad_blas INTERFACE TG_BUNDLED_BLAS)
# Its makers do not support that wheel as a run-time dependency, so ours carries the library, as NumPy's does.
install(PROGRAMS ${openblas_libraries} DESTINATION tapegrad/_libs)
install(FILES ${openblas_licence} DESTINATION tapegrad/_libs)
