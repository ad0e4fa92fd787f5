foreach(example embedding fork_join replay tcp_service trigger tutorial two_streams)
  sluice_add_test(example.${example}.cpu example-${example} cpu)
  sluice_add_test(example.${example}.simulated example-${example} simulated)
  sluice_add_test(example.${example}.gpu example-${example} cuda)
endforeach()

if(SLUICE_HAS_CUDA)
  sluice_add_test(example.own_kernels.gpu example-own_kernels cuda)
endif()

sluice_add_test(example.demo.cpu example-demo cpu)
sluice_add_test(example.demo.gpu example-demo cuda)

# The README's example takes the GPU if there is one, and says which it took.
sluice_add_test(example.first example-first)
sluice_add_test(example.first.gpu example-first)
set_tests_properties(example.first.gpu PROPERTIES SKIP_REGULAR_EXPRESSION "sums on cpu")

get_property(jobs GLOBAL PROPERTY sluice_jobs)
foreach(job ${jobs})
  sluice_add_test(example.${job}.cpu example-${job} cpu)
  sluice_add_test(example.${job}.simulated example-${job} simulated)
  sluice_add_test(example.${job}.gpu example-${job} cuda)
endforeach()
sluice_test(log GPU DATA SOURCES log_test.cpp LIBRARIES log_job)
if(TARGET pulsar_job)
  sluice_test(pulsar GPU DATA SOURCES pulsar_test.cpp LIBRARIES pulsar_job)
endif()
