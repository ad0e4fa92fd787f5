sluice_test(filters GPU SOURCES fir_test.cpp)
