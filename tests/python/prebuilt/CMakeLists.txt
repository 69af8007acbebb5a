# Lets pip pack what an existing build has compiled, instead of compiling it all again.
cmake_minimum_required(VERSION 3.22)
project(Prebuilt NONE)
install(SCRIPT ${KNAPPER_BUILD}/python/cmake_install.cmake COMPONENT python)
