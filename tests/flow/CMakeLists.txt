sluice_test(flow GPU SOURCES windows.cu folds.cu)
