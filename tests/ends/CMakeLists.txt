if(NOT TARGET sluice::open OR NOT TARGET sluice::fft)
  return()
endif()

sluice_test(ends GPU SOURCES conversions.cpp files.cpp fingerprints.cpp functors.cu ranges.cpp
  LIBRARIES sluice::fft sluice::open)
