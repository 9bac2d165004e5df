# The flags of the builds that `make test-sanitize` runs. They optimize little, since compiling is the larger cost.
set(CMAKE_CXX_FLAGS_RELEASE -Og)
set(loop_optimization -O1)

if(TAPEGRAD_SANITIZE STREQUAL "address")
  # ASan reports what the three that are left out would.
  set(sanitizer_flags -fsanitize=address,undefined -fno-sanitize=null,object-size,vptr)
  # Marking the scope of each vector would cost more than the loop itself.
  list(APPEND loop_optimization -fno-sanitize-address-use-after-scope)
elseif(TAPEGRAD_SANITIZE STREQUAL "thread")
  set(sanitizer_flags -fsanitize=thread)
else()
  message(FATAL_ERROR "TAPEGRAD_SANITIZE is address or thread, not '${TAPEGRAD_SANITIZE}'")
endif()
add_compile_options(${sanitizer_flags} -g1 -fno-omit-frame-pointer)
add_link_options(${sanitizer_flags})
