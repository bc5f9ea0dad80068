# Sourced after environment.sh. Its functions lay out the folder from which gpu_check.py runs.

# Copies the check, its tests and its data from the checkout and from build/native: lay_out_kit FOLDER
lay_out_kit() {
  mkdir -p "$1"
  cp --parents pyproject.toml LICENSE NOTICE docs/gpu.md examples/train_cnn.py benchmarks/workloads/*.py \
    tests/python/{conftest,numpy_cases,samples,support,test_custom,test_ownership}.py tests/python/gpu/*.py \
    tools/support/registry.py "$1"
  cp tools/support/gpu_check.py "$1/check.py"
  cp build/native/tests/device/libtenure_test_device.so "$1"
  python examples/write_digits.py "$1/digits"
}

# Adds Tenure and all else that the kit imports: add_packages_to_kit FOLDER PYTHON CMAKE_BUILD_FOLDER
add_packages_to_kit() {
  local kit=$1 python=$2 built=$3 packages=('numpy>=2' 'pytest>=8' tqdm) fetched
  fetched=build/tools/kit-packages-$({ "$python" --version && echo "${packages[*]}"; } | cksum | cut -d ' ' -f 1)
  if [[ ! -d $fetched ]]; then
    rm -rf "$fetched.new"
    "$python" -m pip install --quiet --no-compile --root-user-action ignore --target "$fetched.new" "${packages[@]}"
    find "$fetched.new/numpy" -name tests -type d -prune -exec rm -r {} +
    mv "$fetched.new" "$fetched"
  fi
  cp -r "$fetched" "$kit/packages"
  "$python" -c 'import sys; print(*sys.version_info[:2], sep=".")' >"$kit/packages/python-version"
  cmake --install "$built" --component python --prefix "$kit/packages" >/dev/null
}

# Runs the kit's short form on the test device. The kit lies outside the checkout, and its Python has nothing
# installed, so whatever the archive would lack is missed here too.
rehearse_kit() (
  folder=$(mktemp -d)
  trap 'rm -rf "$folder"' EXIT
  lay_out_kit "$folder/kit"
  add_packages_to_kit "$folder/kit" python build/native
  python -m venv --without-pip "$folder/bare"
  cd "$folder"
  env -u TENURE_GPU_PLUGIN -u PYTHONPATH bare/bin/python kit/check.py --test-device --short
)
