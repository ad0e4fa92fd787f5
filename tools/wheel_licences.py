"""Copies into an unpacked wheel the licences of all that is linked into its module or will be bundled with it.

It fails on a library whose licence is not listed here, so that none under the GPL slips in.
"""

import argparse
import importlib.metadata
import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

# By the name of the source package. Where there is a choice of licences, this is the one that is taken.
LICENCES = {
    **dict.fromkeys(("libsndfile", "mpg123"), "LGPL-2.1-or-later"),
    "nettle": "LGPL-3.0-or-later",
    **dict.fromkeys(("c-blosc", "flac", "hdf5", "libogg", "libpcap", "libvorbis", "libzstd"), "BSD-3-Clause"),
    **dict.fromkeys(("libopenblas", "nanobind", "opus", "snappy"), "BSD-3-Clause"),
    **dict.fromkeys(("libaec", "libarchive", "liblzf", "lz4"), "BSD-2-Clause"),
    **dict.fromkeys(("fmtlib", "libdeflate", "nlohmann-json3"), "MIT"),
    **dict.fromkeys(("onetbb", "openssl", "s2n", "aws-checksums", "aws-c-auth", "aws-c-cal"), "Apache-2.0"),
    **dict.fromkeys(("aws-c-common", "aws-c-compression", "aws-c-http", "aws-c-io", "aws-c-s3"), "Apache-2.0"),
    "aws-c-sdkutils": "Apache-2.0",
    "boost": "BSL-1.0",
    "bzip2": "bzip2-1.0.6",
    "xz-utils": "public domain",
    "gcc": "GCC's runtime library exception, as for the C++ library",
    "cuda-runtime": "NVIDIA's licence for the CUDA toolkit",
}
# manylinux leaves these to the system, and the last is the stand-in that tools/wheel makes.
NOT_BUNDLED = re.compile(r"lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\+\+|z|mp3lame)\.so\.\d+")
COMPILED_IN = ["/usr/include/archive.h", "/usr/include/boost/version.hpp", "/usr/include/nlohmann/json.hpp"]

Package = tuple[str, str, list[Path]]  # Its name, where its source is, and its licence files.


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def debian_package(file: Path) -> Package:
    # dpkg may know the file by its place before /usr was merged.
    name = output_of("dpkg-query", "--search", f"*{str(file).removeprefix('/usr')}").partition(": ")[0]
    source, version = output_of("dpkg-query", "--show", "-f=${source:Package} ${source:Version}", name).split()
    notice = Path("/usr/share/doc", name.partition(":")[0], "copyright")
    cited = {Path(each.rstrip(".")) for each in re.findall(r"/usr/share/common-licenses/[\w.-]+", notice.read_text())}
    texts = [notice, *filter(Path.exists, cited)]
    return re.sub(r"^(boost|gcc).*", r"\1", source), f"Debian's source package {source} {version}", texts


def conda_package(file: Path, prefix: Path) -> Package:
    for record in (json.loads(each.read_text()) for each in prefix.glob("conda-meta/*.json")):
        if str(file.relative_to(prefix)) in record["files"]:
            texts = [
                each for each in Path(record["extracted_package_dir"], "info/licenses").rglob("*") if each.is_file()
            ]
            return record["name"], f"conda-forge's {record['name']} {record['version']}", texts
    sys.exit(f"no package of {prefix} has {file}")


def packages_in(module: Path, conda: Path, build: Path) -> Iterable[Package]:
    linked = [Path(path) for name, path in re.findall(r"(\S+) => (\S+)", output_of("ldd", module))
              if not NOT_BUNDLED.fullmatch(name)]  # fmt: skip
    for file in (each.resolve() for each in [*linked, conda / "lib/libopenblas.so", *map(Path, COMPILED_IN)]):
        yield conda_package(file, conda) if file.is_relative_to(conda) else debian_package(file)

    nanobind = importlib.metadata.distribution("nanobind")
    texts = [Path(each.locate()) for each in nanobind.files or () if each.name.startswith("LICENSE")]
    yield "nanobind", f"nanobind {nanobind.version}", texts

    toolkit = Path((build / "cuda-toolkit.txt").read_text())
    texts = [*toolkit.glob("EULA.txt"), *toolkit.glob("dist-info/nvidia_cuda_runtime*/**/License.txt")]
    yield "cuda-runtime", "the CUDA toolkit", texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", type=Path, help="the extension module in the unpacked wheel")
    parser.add_argument("conda", type=Path, help="the prefix of the libraries from conda-forge")
    parser.add_argument("build", type=Path, help="the module's build folder")
    arguments = parser.parse_args()

    (metadata,) = arguments.module.parents[1].glob("*.dist-info")
    lines = set()
    for name, origin, texts in packages_in(arguments.module, arguments.conda.resolve(), arguments.build):
        if name not in LICENCES or not texts:
            sys.exit(f"the wheel would hold {origin}, whose licence is not in {Path(__file__).name} or has no text")
        folder = metadata / "licenses" / name
        folder.mkdir(parents=True, exist_ok=True)
        for text in texts:
            own = text.read_bytes()
            taken = (folder / text.name).exists() and (folder / text.name).read_bytes() != own
            shutil.copyfile(text, folder / (f"{text.parent.name}-{text.name}" if taken else text.name))
        lines.add(f"{name}: {LICENCES[name]}; from {origin}\n")
    heading = "The libraries in this wheel. Those in sluice_cuda.libs are separate files, which you may replace.\n\n"
    (metadata / "licenses/README.txt").write_text(heading + "".join(sorted(lines)))


if __name__ == "__main__":
    main()
