# Uses ccache where it is installed, unless the build is part of another project or has a launcher.
find_program(KNAPPER_CCACHE ccache)
if(PROJECT_IS_TOP_LEVEL AND KNAPPER_CCACHE
    AND (NOT CMAKE_CXX_COMPILER_LAUNCHER OR CMAKE_CXX_COMPILER_LAUNCHER STREQUAL "ccache"))
  # Without the first setting it skips every source that has a precompiled header, and without the
  # second it preprocesses a new source twice.
  set(CMAKE_CXX_COMPILER_LAUNCHER
    env CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_DEPEND=1 ${KNAPPER_CCACHE})
endif()
