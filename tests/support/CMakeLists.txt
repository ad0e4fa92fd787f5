sluice_test(text SOURCES text_test.cpp)
