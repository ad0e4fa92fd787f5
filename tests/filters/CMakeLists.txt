sluice_test(filters GPU SOURCES edges_test.cpp fir_test.cpp iir_test.cpp)
