# PQClean's AVX2 Classic McEliece, from the sources in PQCLEAN. -fwrapv is from its own Makefiles.
cmake_minimum_required(VERSION 3.13)
project(pqclean C ASM)

set(sources ${PQCLEAN}/common/aes.c ${PQCLEAN}/common/fips202.c)
foreach(size 348864 460896 6688128 6960119 8192128)
    file(GLOB own ${PQCLEAN}/crypto_kem/mceliece${size}/avx2/*.[cS])
    list(APPEND sources ${own})
endforeach()

add_library(pqclean STATIC ${sources})
target_include_directories(pqclean PRIVATE ${PQCLEAN}/common)
# Line tables change no code, and let the constant-time check name inlined functions.
target_compile_options(pqclean PRIVATE -march=native -fwrapv -g1)
install(TARGETS pqclean DESTINATION lib)
