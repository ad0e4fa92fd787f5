#include "python/native/gil.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "sluice/error.hpp"

namespace sluice::binding {
namespace {

/// It is never destroyed, since daemon threads outlive static objects.
struct interpreter_state {
  std::atomic<int> busy = 0;  ///< Threads that are in the runtime or in a callback.
  std::stop_source exit;
  // The GIL guards the rest.
  std::thread::id exiting_thread;
  bool has_stuck_threads = false;
  nb::handle dispatch;
};

interpreter_state& state = *new interpreter_state();

/// Python ends a thread that takes the GIL during its finalisation by unwinding the stack, which C++ frames that catch
/// everything turn into an abort. Such a thread sleeps here instead, until the process ends.
template <class Call>
[[gnu::noinline]] auto or_sleep_for_ever(const Call& call) {
  struct guard {
    bool returned = false;
    ~guard() {
      while (!returned) pause();
    }
  } unwinding;
  const auto result = call();
  unwinding.returned = true;
  return result;
}

/// Holds the GIL for its scope. Throws `cancelled` if the interpreter has gone.
class gil_held {
 public:
  gil_held() {
    if (Py_IsInitialized() == 0) throw cancelled();
    const bool is_new = PyGILState_GetThisThreadState() == nullptr;
    ++state.busy;
    before_ = or_sleep_for_ever(PyGILState_Ensure);
    if (is_new) keep_thread_state();
  }
  gil_held(const gil_held&) = delete;
  gil_held& operator=(const gil_held&) = delete;
  ~gil_held() {
    PyGILState_Release(before_);
    --state.busy;
  }

 private:
  /// Otherwise each callback would lose what libraries keep for a thread, such as CuPy's cuBLAS handle.
  static void keep_thread_state() {
    struct keeper {
      PyGILState_STATE kept = PyGILState_Ensure();
      ~keeper() {
        if (Py_IsInitialized() == 0) return;
        const PyGILState_STATE before = or_sleep_for_ever(PyGILState_Ensure);
        PyGILState_Release(kept);
        PyGILState_Release(before);
      }
    };
    thread_local const keeper until_the_thread_ends;
  }

  PyGILState_STATE before_;
};

python_failure fetch_failure() {
  const nb::python_error raised;
  const nb::object describe = nb::module_::import_("sluice._errors").attr("describe");
  python_failure failure(nb::str(describe(raised.value())).c_str());
  failure.exception.reset(raised.value().inc_ref().ptr(), [](PyObject* exception) {
    if (Py_IsInitialized() == 0) return;
    const gil_held held;
    Py_DECREF(exception);
  });
  return failure;
}

bool must_end_thread() { return state.exit.stop_requested() && std::this_thread::get_id() != state.exiting_thread; }

nb::object python_cause(const run_error& failed) {
  try {
    if (failed.cause()) std::rethrow_exception(failed.cause());
  } catch (const python_failure& raised) {
    return nb::borrow(raised.exception.get());
  } catch (...) {  // NOLINT(bugprone-empty-catch): the run's own message has its reason.
  }
  return nb::none();
}

void translate(const std::exception_ptr& thrown, void*) {
  const auto raise = [](const char* maker, const std::exception& reason, const auto&... more) {
    const nb::object made = nb::module_::import_("sluice._errors").attr(maker)(text_of(reason.what()), more...);
    PyErr_SetObject(made.type().ptr(), made.ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const usage_error& refused) {
    PyErr_SetObject(PyExc_ValueError, text_of(refused.what()).ptr());
  } catch (const run_error& failed) {
    raise("run_failure", failed, text_of(failed.where()), failed.position(), failed.delivered(), python_cause(failed));
  } catch (const cancelled& stopped) {
    must_end_thread() ? PyErr_SetNone(PyExc_SystemExit) : raise("Cancelled", stopped);
  } catch (const error& other) {
    raise("Error", other);
  }
}

/// A child of a fork has none of its parent's threads, and must not cancel their runs.
void forget_parents_threads() {
  state.busy = 0;
  new (&state.exit) std::stop_source();
}

/// Returns whether all other threads have left the runtime and their callbacks.
bool stop_for_exit(double patience_seconds) {
  state.exiting_thread = std::this_thread::get_id();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(patience_seconds);
  bool idle = false;
  {
    const gil_released released;
    state.exit.request_stop();
    while (!(idle = state.busy == 1) && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  state.has_stuck_threads = !idle;
  return idle;
}

}  // namespace

gil_released::gil_released() : state_((++state.busy, PyEval_SaveThread())) {}

gil_released::~gil_released() {
  --state.busy;
  or_sleep_for_ever([this] { return PyEval_RestoreThread(state_), true; });
}

releaser::releaser() : process_(getpid()) {}

void releaser::operator()(std::shared_ptr<const void> last) const {
  if (state.has_stuck_threads || Py_IsInitialized() == 0 || getpid() != process_) {
    new auto(std::move(last));
    return;
  }
  const gil_released released;
  last.reset();
}

void call_back(std::uint64_t number, const std::function<nb::tuple()>& arguments) {
  const gil_held held;
  const nb::tuple given = nb::make_tuple(number, arguments());
  const nb::object result =
      nb::steal(or_sleep_for_ever([&] { return PyObject_CallObject(state.dispatch.ptr(), given.ptr()); }));
  if (!result.is_valid()) throw fetch_failure();
}

void end_thread_at_exit() {
  if (must_end_thread()) throw cancelled();
}

std::stop_token exit_token() {
  end_thread_at_exit();
  return state.exit.stop_requested() ? std::stop_token() : state.exit.get_token();
}

nb::str text_of(std::string_view bytes) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size follows.
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace"));
}

nb::list texts_of(std::span<const std::string> lines) {
  nb::list texts;
  for (const std::string& line : lines) texts.append(text_of(line));
  return texts;
}

void bind_threads(nb::module_& module) {
  nb::register_exception_translator(translate);
  pthread_atfork(nullptr, nullptr, forget_parents_threads);
  module.def("set_dispatch", [](nb::object function) { state.dispatch = function.release(); });
  module.def("stop_for_exit", stop_for_exit);

  nb::class_<std::stop_source>(module, "Stop",
                               "Cancels, from any thread, the runs that were given it as `stop=`.\n\n"
                               ">>> stop = sluice.Stop()\n>>> stop.request()\n>>> stop.requested\nTrue")
      .def(nb::init<>())
      .def(
          "request", [](std::stop_source& self) { self.request_stop(); }, nb::call_guard<gil_released>())
      .def_prop_ro("requested", [](const std::stop_source& self) { return self.stop_requested(); });
}

}  // namespace sluice::binding
