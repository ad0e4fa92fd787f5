#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

namespace bench {

inline void check(cudaError_t status, const char* doing) {
  if (status != cudaSuccess) throw std::runtime_error(std::string(doing) + ": " + cudaGetErrorString(status));
}

/// The deleter for CUDA's handles.
template <auto Destroy>
struct destroy_with {
  template <class T>
  void operator()(T* handle) const {
    Destroy(handle);
  }
};

/// A stream, and the event through which others wait for it.
class stream {
 public:
  stream() {
    cudaStream_t made = nullptr;
    check(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking), "creating a stream");
    stream_.reset(made);
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
    event_.reset(event);
  }

  operator cudaStream_t() const { return stream_.get(); }

  void copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind direction) const {
    check(cudaMemcpyAsync(to, from, bytes, direction, *this), "copying");
  }

  /// Makes later work wait for what `other` holds now.
  void follow(const stream& other) const {
    check(cudaEventRecord(other.event_.get(), other), "recording an event");
    check(cudaStreamWaitEvent(*this, other.event_.get()), "waiting for an event");
  }

  void wait() const {
    check(cudaStreamSynchronize(*this), "waiting for a stream");
    check(cudaGetLastError(), "launching a kernel");
  }

  /// Returns a function that replays what `issue` queues here, and waits for it. It must not outlive the stream.
  std::function<void()> capture(const std::function<void()>& issue) const {
    check(cudaStreamBeginCapture(*this, cudaStreamCaptureModeThreadLocal), "starting a capture");
    issue();
    cudaGraph_t captured = nullptr;
    check(cudaStreamEndCapture(*this, &captured), "ending a capture");
    const std::unique_ptr<CUgraph_st, destroy_with<cudaGraphDestroy>> graph(captured);
    cudaGraphExec_t ready = nullptr;
    check(cudaGraphInstantiate(&ready, graph.get(), 0), "instantiating a graph");
    return [this, kept = std::shared_ptr<CUgraphExec_st>(ready, cudaGraphExecDestroy)] {
      check(cudaGraphLaunch(kept.get(), *this), "replaying a graph");
      wait();
    };
  }

 private:
  std::unique_ptr<CUstream_st, destroy_with<cudaStreamDestroy>> stream_;
  std::unique_ptr<CUevent_st, destroy_with<cudaEventDestroy>> event_;
};

}  // namespace bench
