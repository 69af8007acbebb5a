# What the boards' toolchain files share. Each sets `triplet`, which names Debian's compiler.
# Both settings can also come from the environment:
#   KNAPPER_CROSS_PREFIX   another compiler: its path, up to "gcc"
#   KNAPPER_SYSROOT        the board's headers and libraries
set(CMAKE_SYSTEM_NAME Linux)
foreach(setting KNAPPER_CROSS_PREFIX KNAPPER_SYSROOT)
  if(NOT DEFINED ${setting})
    set(${setting} "$ENV{${setting}}" CACHE STRING "See targets/toolchains/linux.cmake")
  endif()
  list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ${setting})
endforeach()

if(NOT KNAPPER_CROSS_PREFIX)
  set(KNAPPER_CROSS_PREFIX ${triplet}-)
endif()
set(CMAKE_C_COMPILER ${KNAPPER_CROSS_PREFIX}gcc)
set(CMAKE_CXX_COMPILER ${KNAPPER_CROSS_PREFIX}g++)

if(KNAPPER_SYSROOT)
  set(CMAKE_SYSROOT ${KNAPPER_SYSROOT})
else()
  list(APPEND CMAKE_FIND_ROOT_PATH /usr/${triplet})
endif()
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
