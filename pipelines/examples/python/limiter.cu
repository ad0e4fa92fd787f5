// A pipeline with a functor of its own, as a Python module. CMakeLists.txt builds it against the installed package.
#include <sluice/python/bind.hpp>
#include <sluice/sluice.hpp>

struct soft_clip {
  SLUICE_FN float operator()(float x) const { return x / (1 + (x < 0 ? -x : x)); }
};

NB_MODULE(limiter, module) {  // NOLINT(performance-unnecessary-value-param)
  const auto x = sluice::input<float>("x");
  const sluice::pipeline limit{sluice::inputs(x), sluice::outputs(sluice::map(soft_clip{}, x))};
  sluice::python::bind(module, "limit", limit);
}
