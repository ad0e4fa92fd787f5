sluice_test(net DATA SOURCES assembler_test.cpp parse_test.cpp parts_test.cpp tcp_test.cpp udp_test.cpp
            LIBRARIES sluice::net)
if(SLUICE_PCAP_FOUND)
  target_sources(test-net PRIVATE capture_test.cpp)
endif()
sluice_compile_by_folder(test-net)

sluice_fuzzer(datagrams LIBRARIES sluice::net INSTRUMENTS sluice_net)

find_program(SLUICE_SOCAT socat)
sluice_program(test-net-socat SOURCES socat_test.cpp LIBRARIES test_support sluice::net)
if(SLUICE_SOCAT)
  sluice_add_test(net.socat test-net-socat)
else()
  sluice_add_test(net.socat sh -c "echo 'skipped: socat is not installed' && exit 77")
endif()
