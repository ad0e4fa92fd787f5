if(TARGET sluice::fft)
  sluice_test(fft GPU SOURCES fft_test.cu LIBRARIES sluice::fft)
endif()
