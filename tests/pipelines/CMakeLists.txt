if(TARGET sluice::fft AND TARGET sluice::io)
  sluice_test(pipelines GPU DATA
    SOURCES chain_test.cpp fm_test.cpp long_stream_test.cpp recordings_test.cu samples.cpp signals_test.cpp
    LIBRARIES sluice_ready sluice::fft sluice::io)
endif()
