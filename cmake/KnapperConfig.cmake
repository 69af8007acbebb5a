# Defines Knapper::runtime and Knapper::runtime_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/KnapperTargets.cmake)
