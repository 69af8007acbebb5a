# The extension, and the install component `python`: what a wheel holds beside python/knapper.
if(KNAPPER_WHEEL AND CMAKE_CROSSCOMPILING)
  # Both machines have the same stable ABI, so the host's headers serve. Debian's look for
  # pyconfig.h under the target's name.
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import sysconfig; print(sysconfig.get_path('include'))"
    OUTPUT_VARIABLE Python_INCLUDE_DIR OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(CREATE_LINK /usr/include/x86_64-linux-gnu ${host_headers}/aarch64-linux-gnu SYMBOLIC)
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# The stable ABI reaches back to 3.10 only with nanobind's own part in the package nanobind-backend.
set(linkage NB_STATIC)
if(KNAPPER_WHEEL)
  set(linkage BACKEND_MODULE nanobind_backend)
endif()
nanobind_add_module(_native ${linkage} NB_SUPPRESS_WARNINGS NB_DOMAIN knapper native.cpp native_vision.cpp)
target_link_libraries(_native PRIVATE knapper_devices)
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
if(KNAPPER_WHEEL)
  return()
endif()
# Our warning flags are not nanobind's.
target_compile_options(nanobind-static PRIVATE -w)

include(GNUInstallDirs)
set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS _native DESTINATION knapper ${in_wheel})
foreach(command knapper knapper-run knapper-yolov5)
  if(TARGET ${command})
    install(TARGETS ${command} DESTINATION knapper/bin ${in_wheel})
  endif()
endforeach()
if(TARGET knapper)
  install(TARGETS knapper-codecs DESTINATION knapper/${CMAKE_INSTALL_LIBDIR} ${in_wheel})
endif()
if(TARGET knapper-yolov5)
  # Under its SONAME, as a wheel cannot hold links.
  install(PROGRAMS $<TARGET_FILE:knapper_shared> DESTINATION knapper/${CMAKE_INSTALL_LIBDIR}
    RENAME $<TARGET_SONAME_FILE_NAME:knapper_shared> ${in_wheel})
endif()
