# For any release of liboqs: a static library for this CPU, installed beside the sources.
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
set(CMAKE_POSITION_INDEPENDENT_CODE ON CACHE BOOL "")
set(CMAKE_INSTALL_PREFIX $ENV{PWD}/installed CACHE PATH "")
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "")
set(OQS_BUILD_ONLY_LIB ON CACHE BOOL "")
set(OQS_DIST_BUILD OFF CACHE BOOL "")
set(OQS_OPT_TARGET auto CACHE STRING "")

# What the catalog lacks is switched off one by one: OQS_MINIMAL_BUILD would drop sntrup761's AVX2 code.
function(switch_off prefix)
    foreach(name ${ARGN})
        set(OQS_ENABLE_${prefix}${name} OFF CACHE BOOL "")
    endforeach()
endfunction()

switch_off(KEM_classic_mceliece_ 348864f 460896f 6688128f 6960119f 8192128f)
