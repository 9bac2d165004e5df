# One program holds all the tests, and ctest runs it once for each file.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.cpp)
add_executable(cpp_tests check.cpp ${test_sources})
target_include_directories(cpp_tests PRIVATE .)
target_compile_options(cpp_tests PRIVATE -O1)
target_link_libraries(cpp_tests PRIVATE tapegrad)
foreach(source ${test_sources})
  add_test(NAME ${source} COMMAND cpp_tests ${source})
endforeach()
