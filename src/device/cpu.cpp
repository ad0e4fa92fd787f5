// The CPU device. Work runs at once on the thread that issues it, so streams and waits have nothing to do.
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "device/backend.hpp"
#include "support/host.hpp"

namespace sluice::detail {
namespace {

class cpu_backend final : public backend {
 public:
  cpu_backend() : backend({.kind = device_kind::cpu, .name = "cpu"}) {}

  std::size_t free_bytes() override {
    return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  }
  std::byte* allocate(memory, std::size_t bytes) override { return allocate_pages(bytes); }
  void release(memory, std::byte* address) noexcept override { std::free(address); }
  memory locate(const void*, std::size_t) override { return memory::pinned; }

  stream_id create_stream(const std::string&, stream_priority) override { return nullptr; }
  stream_id borrow_stream(cuda_stream) override { return nullptr; }
  // The application's GPU may be writing pinned arrays that the CPU is about to read.
  stream_activity look_at(cuda_stream stream) override { return look_at_cuda_stream(stream); }
  event_id create_event(event_use) override { return nullptr; }
  void destroy(stream_id) noexcept override {}
  void destroy(event_id) noexcept override {}
  void destroy(graph_id) noexcept override {}

  void copy(stream_id, void* to, const void* from, std::size_t bytes, direction) override {
    std::memmove(to, from, bytes);
  }
  void clear(stream_id, void* to, std::size_t bytes) override { std::memset(to, 0, bytes); }
  void launch(stream_id, const kernel& what, call& arguments) override { (*what.cpu)(arguments); }

  void record(event_id, stream_id) override {}
  void wait(stream_id, event_id) override {}
  bool done(event_id, bool) override { return true; }
  double seconds(event_id) override { throw error("the CPU has no events to time"); }
  std::string drain(stream_id) noexcept override { return {}; }

  graph_id capture(stream_id, const std::function<void()>&) override { throw error("the CPU has no graphs"); }
  void replay(graph_id, stream_id) override { throw error("the CPU has no graphs"); }
};

}  // namespace

std::shared_ptr<backend> open_cpu() { return std::make_shared<cpu_backend>(); }

}  // namespace sluice::detail
