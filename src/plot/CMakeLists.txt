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
sluice_link_modules(sluice_plot SLUICE_CAIRO)
target_link_libraries(sluice_plot PUBLIC sluice::sluice)
