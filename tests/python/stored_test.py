"""Checkpoints that earlier releases wrote go on to the results of an unbroken run."""

import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor

import sluice
from package_case import DEVICE, PackageCase, main
from stored_definitions import DEFINITIONS, RELOWERED, SAVED_AT, STORED, file_runs, pipeline_of, values_of


def archive_of(version):
    with zipfile.ZipFile(STORED / f"version-{version}.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


class StoredCheckpoints(PackageCase):
    def setUp(self):
        super().setUp()
        self.enterContext(warnings.catch_warnings(action="ignore", category=RuntimeWarning))  # Of leftovers.

    def assert_resumes(self, pipeline, checkpoint, inputs):
        position, (count,) = sluice.inspect_checkpoint(checkpoint)
        self.assertEqual(position, SAVED_AT)
        whole = pipeline.run(*inputs, device=DEVICE)
        rest = pipeline.run(*inputs, resume=checkpoint, device=DEVICE)
        self.assert_same(rest, whole[count:] if count else whole, 1e-5)

    def test_every_stage(self):
        archives = [archive_of(version) for version in (1, 2, 3)]

        def resume(name):
            pipeline = pipeline_of(name)
            for archive in archives:
                self.assert_resumes(pipeline, archive[name], [values_of(DEFINITIONS[name][0])])

        with ThreadPoolExecutor() as pool:  # So that a GPU's kernels compile side by side.
            for name, resumed in [(name, pool.submit(resume, name)) for name in DEFINITIONS]:
                with self.subTest(name):
                    resumed.result()

    def test_version_1_of_what_is_now_lowered_otherwise(self):
        for name, (dtype, define) in RELOWERED.items():
            with self.subTest(name):
                x = sluice.input("x", dtype)
                pipeline, saved = sluice.Pipeline([x], [define(x)]), (STORED / f"{name}-1.checkpoint").read_bytes()
                self.assert_resumes(pipeline, saved, [values_of(dtype)])
                with pipeline.start(lambda _: None, resume=saved, device=DEVICE) as live:
                    self.assert_resumes(pipeline, live.suspend(), [values_of(dtype)])

    def test_version_1_over_files_that_are_converted(self):
        for name, (pipeline, files) in file_runs(self.folder).items():
            with self.subTest(name):
                self.assert_resumes(pipeline, archive_of(1)[name], [sluice.open(each) for each in files])


if __name__ == "__main__":
    main()
