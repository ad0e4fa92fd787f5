// One source for all, since each would spend about eight seconds in CUB's headers and repeat the others' kernels.
#include "folds/gaps.cuh"
#include "folds/groups.cuh"
#include "folds/keys.cuh"
#include "folds/moving.cuh"
#include "folds/ranges.cuh"
#include "folds/records.cuh"
#include "folds/reductions.cuh"
#include "folds/text.cuh"
