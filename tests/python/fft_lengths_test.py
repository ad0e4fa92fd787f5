"""Transforms of lengths with every kind of factor, against NumPy's in double precision."""

import numpy as np
import sluice
from package_case import DEVICES, PackageCase, main

LENGTHS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 16, 22, 28, 32, 45, 64, 100, 127, 147, 256, 1000, 2018, 2048, 4410, 2**15]


class Lengths(PackageCase):
    def assert_transforms(self, transform, reference, rows):
        x = sluice.input("x", rows.dtype, rows.shape[1:])
        found = sluice.Pipeline([x], [transform(x)]).run(rows, device=DEVICES[0], chunk=2)
        expected = reference(rows.astype(np.result_type(rows, "f8")))
        self.assert_same(found, expected.astype(found.dtype), 40 * np.finfo(rows.dtype).eps)
        self.assertEqual(np.finfo(found.dtype).bits, np.finfo(rows.dtype).bits)

    def test_every_kind_in_both_precisions(self):
        for length in LENGTHS:
            for real, pair in (("f4", "c8"), ("f8", "c16")):
                with self.subTest(length=length, type=real):
                    self.assert_transforms(sluice.rfft, np.fft.rfft, self.values(real, 3, length))
                    self.assert_transforms(sluice.fft, np.fft.fft, self.values(pair, 3, length))
                    self.assert_transforms(sluice.ifft, np.fft.ifft, self.values(pair, 3, length))
                    self.assert_transforms(
                        lambda x, length=length: sluice.irfft(x, length),
                        lambda x, length=length: np.fft.irfft(x, length),
                        self.values(pair, 3, length // 2 + 1),
                    )

    def test_a_row_leaves_nothing_behind_for_the_next(self):
        for length in (22, 64, 127):
            rows = self.values("f4", 2, length)
            x = sluice.input("x", "f4", length)
            pipeline = sluice.Pipeline([x], [sluice.rfft(x)])
            alone = pipeline.run(rows, device="cpu", threads=1)[1]
            rows[0] = np.nan
            self.assert_same(pipeline.run(rows, device="cpu", threads=1)[1], alone)


if __name__ == "__main__":
    main()
