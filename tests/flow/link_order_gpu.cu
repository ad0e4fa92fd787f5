#include "link_order.hpp"

std::vector<sluice::any_signal> stages_from_nvcc() { return make_stages(); }
