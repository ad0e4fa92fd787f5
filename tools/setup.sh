# shellcheck shell=bash
# What tools/demo, tools/test and .ci/run share. They source it from the top of the checkout.

# shellcheck disable=SC2034  # The scripts that source this file read these.
readonly build_packages=(
  g++ cmake ninja-build pkgconf libtbb-dev libboost-dev libfmt-dev libcli11-dev libfftw3-dev libsndfile1-dev
  libarchive-dev nlohmann-json3-dev zlib1g-dev libcairo2-dev fonts-dejavu-core libopenmpi-dev openmpi-bin dpkg-dev file
  libhdf5-dev liblz4-dev libzstd-dev libdeflate-dev libblosc-dev liblzf-dev libpcap-dev libopenblas-openmp-dev
) test_packages=(
  doctest-dev socat sox zstd python3-clang-19 python3-dev python3-numpy python3-prometheus-client python3-scipy
  python3-venv
)

say() { printf 'sluice: %s\n' "$*" >&2; }

# install_packages PACKAGE... installs those that are missing, unless SLUICE_NO_INSTALL is set.
install_packages() {
  [[ -z ${SLUICE_NO_INSTALL:-} ]] || return 0
  if ! command -v apt-get >/dev/null; then
    say "this system has no apt-get, so see to the equivalents of these packages yourself: $*"
    return
  fi

  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  for package; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  say "installing ${missing[*]}"
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  # One unreachable repository fails the update, though the others may have all that is needed.
  "${apt[@]}" update || say "the package lists could not all be updated"
  if ! "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null; then
    say "could not install ${missing[*]}. Install them as root, or set SLUICE_NO_INSTALL=1 to build without them."
    return 1
  fi
}

# install_python_packages REQUIREMENT... puts them in build/venv, which also sees the system's NumPy and SciPy.
install_python_packages() {
  [[ -z ${SLUICE_NO_INSTALL:-} ]] || return 0
  # The python3 on PATH may be another one than that of the system's packages.
  [[ -x build/venv/bin/pip ]] || /usr/bin/python3 -m venv --system-site-packages build/venv
  install_into build/venv "$@"
}

# install_into ENVIRONMENT REQUIREMENT...
install_into() {
  local environment=$1
  shift
  local pip=("$environment/bin/python3" -m pip install --quiet --disable-pip-version-check)
  if ! "${pip[@]}" --no-index "$@" 2>/dev/null; then
    say "installing $* into $environment"
    "${pip[@]}" "$@"
  fi
}

# prepare_python_package sets package_options for `configure`. The package needs a later NumPy than the system's, so it
# has an environment of its own.
prepare_python_package() {
  if [[ -z ${SLUICE_NO_INSTALL:-} ]]; then
    [[ -x build/package-venv/bin/pip ]] || /usr/bin/python3 -m venv build/package-venv
    install_into build/package-venv 'nanobind>=3.1,<4' 'numpy>=2.1' scipy tqdm mypy==2.5.0 h5py==3.16.0 \
      hdf5plugin==7.1.0 'zarr>=3.1,<4' netCDF4 dask distributed cloudpickle xarray pandas pyarrow cuda-pathfinder
  fi
  package_options=(-DSLUICE_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$PWD/build/package-venv/bin/python3")
  [[ -x build/package-venv/bin/python3 ]] || package_options=()
}

# configure FOLDER [CMAKE OPTION]... keeps the generator of a folder that has one.
configure() {
  local folder=$1
  shift
  if [[ ! -f $folder/CMakeCache.txt ]] && command -v ninja >/dev/null; then set -- -G Ninja "$@"; fi
  cmake -S . -B "$folder" "$@"
}

# compile FOLDER [TARGET]...
compile() {
  local folder=$1
  shift
  cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${@:-all}"
}

# prepare_tests installs what the tests need, and sets python_option for `configure`.
prepare_tests() {
  install_packages "${build_packages[@]}" "${test_packages[@]}"
  install_python_packages sigmf==1.14.0 h5py==3.16.0 hdf5plugin==7.1.0
  python_option=-DSLUICE_PYTHON=$PWD/build/venv/bin/python3
  [[ -x build/venv/bin/python3 ]] || python_option=-DSLUICE_PYTHON=$(command -v python3)
}

# run_tests FOLDER [CTEST OPTION]...
run_tests() {
  ctest --output-on-failure --no-tests=error --parallel "${CTEST_PARALLEL_LEVEL:-2}" --test-dir "$@"
}
