find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(SLUICE_CAIRO QUIET IMPORTED_TARGET GLOBAL cairo)
endif()
if(NOT SLUICE_CAIRO_FOUND)
  message(STATUS "sluice::plot is not built: it needs cairo and pkg-config (libcairo2-dev, pkgconf)")
  return()
endif()

sluice_library(plot
  axis.cpp canvas.cpp chart.cpp figure.cpp frequency.cpp spectrum.cpp waterfall.cpp waveform.cpp)
# Linking by path spares users of the installed library a search for cairo of their own.
target_include_directories(sluice_plot SYSTEM PRIVATE ${SLUICE_CAIRO_INCLUDE_DIRS})
target_link_libraries(sluice_plot PUBLIC sluice::sluice PRIVATE ${SLUICE_CAIRO_LINK_LIBRARIES})
