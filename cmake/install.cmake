# What `cmake --install` installs, and the archive and .deb that the target `package` makes of it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_files ${PROJECT_BINARY_DIR}/package)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Knapper)

set_property(TARGET knapper_shared PROPERTY EXPORT_NAME runtime)
set_property(TARGET knapper_static PROPERTY EXPORT_NAME runtime_static)
install(TARGETS knapper_shared knapper_static EXPORT KnapperTargets
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY runtime/include/knapper TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
# Not in the libraries' folder: udev reads lib/udev under /usr and /usr/local.
install(FILES cmake/60-knapper.rules DESTINATION lib/udev/rules.d)

install(EXPORT KnapperTargets NAMESPACE Knapper:: DESTINATION ${package_folder})
write_basic_package_version_file(${package_files}/KnapperConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
install(FILES cmake/KnapperConfig.cmake ${package_files}/KnapperConfigVersion.cmake
  DESTINATION ${package_folder})

# Relative paths, so that the archive works wherever it is unpacked.
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
configure_file(cmake/knapper.pc.in ${package_files}/knapper.pc @ONLY)
install(FILES ${package_files}/knapper.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# One run path serves the build and the install. To leave room for another, CMake would pad it with
# empty entries, and those search the working folder.
function(knapper_find_own_libraries program)
  set(folders $ORIGIN/${bin_to_lib} $ORIGIN/../lib)
  list(REMOVE_DUPLICATES folders)
  set_target_properties(${program} PROPERTIES INSTALL_RPATH "${folders}"
    INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
endfunction()

if(KNAPPER_TOOLS)
  install(TARGETS knapper-run)
  if(KNAPPER_COMPILER)
    knapper_find_own_libraries(knapper)
    install(TARGETS knapper)
    install(TARGETS knapper-codecs DESTINATION ${CMAKE_INSTALL_LIBDIR})
  endif()
endif()
if(KNAPPER_EXAMPLES)
  knapper_find_own_libraries(knapper-yolov5)
  install(TARGETS knapper-yolov5)
endif()

set(CPACK_GENERATOR TGZ)
find_program(KNAPPER_SHLIBDEPS dpkg-shlibdeps)
if(KNAPPER_SHLIBDEPS AND NOT CMAKE_CROSSCOMPILING)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_CONTACT "The Knapper developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Compiler and runtime for neural networks on Rockchip NPUs")
set(CPACK_PACKAGE_DESCRIPTION "Turns ONNX models into .knap files, and runs them on the NPU or CPU.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/cmake/postinst)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_FILE_NAME knapper-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
