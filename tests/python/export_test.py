"""The example of a C++ pipeline in a user's own module, which must be on PYTHONPATH."""

import pickle

import limiter
import numpy as np
import sluice
from package_case import DEVICE, PackageCase, main


class Export(PackageCase):
    def test_it_runs_as_any_pipeline_does(self):
        values, results = self.values("f4", 10_000), []
        self.assertEqual(limiter.limit.inputs, (sluice.Port("x", np.dtype("f4"), ()),))
        self.assert_same(limiter.limit.run(values, device=DEVICE, chunk=999), values / (1 + abs(values)))
        with limiter.limit.start(results.append, device=DEVICE) as live:
            live.push(values)
        self.assert_same(np.concatenate(results), values / (1 + abs(values)))
        with self.assertRaisesRegex(TypeError, "'x' holds float32"):
            limiter.limit.run(np.ones(3))

    def test_it_is_a_stage_of_a_python_pipeline(self):
        values = self.values("f4", 10_000)
        self.assert_gives(values * 2 / (1 + abs(values * 2)) + 1, lambda x: limiter.limit(x * 2) + 1, values)

    def test_it_pickles_as_its_name(self):
        self.assertIs(pickle.loads(pickle.dumps(limiter.limit)), limiter.limit)


if __name__ == "__main__":
    main()
