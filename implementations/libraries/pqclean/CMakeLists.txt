# The AVX2 code of the SCHEMES of the PQClean in PQCLEAN. -fwrapv is from its own Makefiles.
cmake_minimum_required(VERSION 3.13)
project(pqclean C ASM)

foreach(file aes fips202 sha2)
    list(APPEND sources ${PQCLEAN}/common/${file}.c)
endforeach()
foreach(scheme ${SCHEMES})
    file(GLOB own ${PQCLEAN}/crypto_kem/${scheme}/avx2/*.[csS])
    list(APPEND sources ${own})
endforeach()

add_library(pqclean STATIC ${sources})
target_include_directories(pqclean PRIVATE ${PQCLEAN}/common)
# Line tables change no code, and let the constant-time check name inlined functions.
target_compile_options(pqclean PRIVATE -O3 -DNDEBUG -fPIC -march=native -fwrapv -g1)
