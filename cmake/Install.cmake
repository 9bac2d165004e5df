# Installs the C++ library, its headers and its CMake package, as the component "cpp". Beside the Python
# extension they are installed only when that component is named, which keeps them out of the wheel.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(component COMPONENT cpp)
if(TAPEGRAD_PYTHON)
  list(APPEND component EXCLUDE_FROM_ALL)
endif()
set(header_folder ${CMAKE_INSTALL_INCLUDEDIR}/tapegrad)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tapegrad)

add_library(tapegrad::tapegrad ALIAS tapegrad)
target_compile_features(tapegrad INTERFACE cxx_std_20)
target_include_directories(tapegrad INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/csrc>
                                              $<INSTALL_INTERFACE:${header_folder}>)
if(NOT TAPEGRAD_SYSTEM_BLAS)
  get_filename_component(openblas_name ${openblas_library} NAME)
  set(blas_folder ${CMAKE_INSTALL_LIBDIR}/tapegrad)
  target_link_libraries(tapegrad_blas INTERFACE $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${blas_folder}/${openblas_name}>)
  install(PROGRAMS ${openblas_libraries} DESTINATION ${blas_folder} ${component})
  install(FILES ${openblas_licence} DESTINATION ${blas_folder} ${component})
endif()

install(TARGETS tapegrad tapegrad_blas EXPORT tapegrad ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR} ${component})
install(FILES csrc/tapegrad.hpp DESTINATION ${header_folder} ${component})
install(DIRECTORY csrc/core csrc/kernels csrc/autograd csrc/ops csrc/transforms DESTINATION ${header_folder} ${component}
        FILES_MATCHING PATTERN "*.h" PATTERN replay EXCLUDE)

install(EXPORT tapegrad NAMESPACE tapegrad:: FILE tapegrad-targets.cmake DESTINATION ${package_folder} ${component})
file(CONFIGURE OUTPUT tapegrad-config.cmake @ONLY CONTENT [[
include(CMakeFindDependencyMacro)
find_dependency(Threads)
if(@TAPEGRAD_SYSTEM_BLAS@)
  find_dependency(LAPACK)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/tapegrad-targets.cmake)
]])
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
write_basic_package_version_file(tapegrad-config-version.cmake VERSION ${version} COMPATIBILITY ExactVersion)
install(FILES ${PROJECT_BINARY_DIR}/tapegrad-config.cmake ${PROJECT_BINARY_DIR}/tapegrad-config-version.cmake
        DESTINATION ${package_folder} ${component})
