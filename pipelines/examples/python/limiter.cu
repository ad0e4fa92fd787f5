// A pipeline with a functor of its own, as a Python module. CMakeLists.txt builds it against the installed package.
// NOLINTBEGIN(performance-unnecessary-value-param): nanobind's macro takes the module by value.
#include <sluice/python/bind.hpp>
#include <sluice/sluice.hpp>

struct soft_clip {
  SLUICE_FN float operator()(float x) const { return x / (1 + (x < 0 ? -x : x)); }
};

NB_MODULE(limiter, module) {
  const auto x = sluice::input<float>("x");
  const sluice::pipeline limit{sluice::inputs(x), sluice::outputs(sluice::map(soft_clip{}, x))};
  sluice::python::bind(module, "limit", limit);
}
// NOLINTEND(performance-unnecessary-value-param)
