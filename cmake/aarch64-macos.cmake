# The toolchain of `make test-macos-compiles`: Zig's Clang, with its copy of macOS's headers. It has no Accelerate to link.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_C_COMPILER python-zig cc -target aarch64-macos.13.3)
set(CMAKE_CXX_COMPILER python-zig c++ -target aarch64-macos.13.3)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
