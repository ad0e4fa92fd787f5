if(TARGET sluice::fft)
  sluice_test(fft GPU SOURCES fft_test.cu fused_test.cu filters_test.cpp LIBRARIES sluice::fft)
endif()
