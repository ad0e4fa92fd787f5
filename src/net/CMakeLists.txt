sluice_library(net
  address.cpp datagram_batch.cpp open.cpp reorderer.cpp sequence.cpp socket_calls.cpp tcp.cpp udp_sink.cpp
  udp_source.cpp)
target_link_libraries(sluice_net PUBLIC sluice::sluice)
