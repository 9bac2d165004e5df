# sources_of(result folder...) gives the files to compile for these folders of csrc/ and those inside them,
# but for the vector loops.
#
# A unity build gets one file for each folder, which includes the rest, so that the inline functions and templates
# they share are compiled once. Names in anonymous namespaces must therefore differ within a folder. CMake's own
# unity build would leave out the kernels, since they have flags of their own.
function(sources_of result)
  set(all_sources)
  foreach(folder ${ARGN})
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/csrc/${folder}/*.cpp)
    list(FILTER sources EXCLUDE REGEX "/csrc/cpu/simd/")
    if(TAPEGRAD_UNITY)
      list(TRANSFORM sources REPLACE ".*/csrc/(.*)" "#include \"\\1\"\n")
      list(JOIN sources "" includes)
      set(sources ${PROJECT_BINARY_DIR}/unity/${folder}.cpp)
      file(CONFIGURE OUTPUT ${sources} CONTENT "${includes}")
    endif()
    list(APPEND all_sources ${sources})
  endforeach()
  set(${result} ${all_sources} PARENT_SCOPE)
endfunction()

set(CMAKE_DISABLE_PRECOMPILE_HEADERS ${TAPEGRAD_UNITY})
