// One source for all, since each would spend about eight seconds in CUB's headers and repeat the others' kernels.
#include "folds/gaps.cuh"
#include "folds/groups.cuh"
#include "folds/keys.cuh"
#include "folds/moving.cuh"
#include "folds/streams.cuh"
#include "folds/text.cuh"
