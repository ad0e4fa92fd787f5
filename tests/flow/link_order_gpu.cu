#include "link_order.hpp"

sum_pipeline sum_from_nvcc() { return make_sum(); }
