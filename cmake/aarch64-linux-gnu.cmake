# The toolchain of `make test-portable`: Debian's cross compiler, with qemu-user to run the tests.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)
# Its notes on changes of ABI since GCC 10 concern no code that is built here.
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)
