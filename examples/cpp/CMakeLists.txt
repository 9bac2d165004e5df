cmake_minimum_required(VERSION 3.22)
project(fit_sine LANGUAGES CXX)

find_package(tapegrad REQUIRED)
add_executable(fit_sine fit_sine.cpp)
target_link_libraries(fit_sine PRIVATE tapegrad::tapegrad)
