sluice_library(net
  address.cpp assembler.cpp corner_turn.cpp datagram.cpp datagram_source.cpp loss_ledger.cpp open.cpp sequence.cpp
  socket_calls.cpp suspects.cpp tcp.cpp udp_port.cpp udp_sink.cpp udp_source.cpp)
target_link_libraries(sluice_net PUBLIC sluice::sluice)

find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(SLUICE_PCAP QUIET libpcap>=1.10)
endif()
if(SLUICE_PCAP_FOUND)
  sluice_sources(sluice_net capture.cpp capture_file.cpp ip_packets.cpp)
  sluice_link_modules(sluice_net SLUICE_PCAP)
  target_compile_definitions(sluice_net PRIVATE SLUICE_HAS_PCAP)
elseif(SLUICE_REQUIRE_ALL)
  message(FATAL_ERROR "sluice::net needs pkg-config and libpcap to read captures")
else()
  message(STATUS "sluice: leaving out captures, which need pkg-config and libpcap")
endif()
