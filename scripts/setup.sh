# shellcheck shell=bash
# Installs the tools that ./dev needs. They are shared by all checkouts, and each step is skipped
# once it is done.

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
tools=${JAXSTACK_DEV_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/jaxstack-dev}

say() { echo "==> $*" >&2; }

die() {
  echo "error: $*" >&2
  exit 1
}

# shellcheck source=scripts/packages.sh
source "$scripts/packages.sh"

# Writes the standard input to the program $1, which may be running.
install_script() {
  cat >"$1.tmp"
  chmod +x "$1.tmp"
  mv "$1.tmp" "$1"
}

# conda-forge's own wrapper splits arguments at spaces. Its Bazel also needs its own Java, and
# finds its helper programs only below this output root.
wrap_conda_bazel() {
  {
    echo '#!/bin/sh'
    printf 'prefix=%q\n' "$1"
    cat <<'END'
export JAVA_HOME="$prefix/lib/jvm"
[ "${1:-}" = --version ] && exec "$prefix/bin/bazel-real" --version
exec "$prefix/bin/bazel-real" --output_user_root="$prefix/share/bazel" "$@"
END
  } | install_script "$2"
}

# Bazel 8.7.0 asks for its own versions of ijar and singlejar, which not every mirror has. They
# serve only Java, so the package is installed by its address, which leaves its requirements out.
conda_bazel_8() {
  local prefix=$1 url
  conda_create "$prefix" openjdk=21 libgrpc=1.78.1 libprotobuf=6.33.5 ijar singlejar &&
    url=$("$(conda_client)" search --json --override-channels -c conda-forge bazel=8.7.0 |
      sed -n 's/^ *"url": "\(.*\)".*/\1/p' | sed -n 1p) &&
    "$(conda_client)" install -y -q -p "$prefix" "$url" >&2
}

conda_bazel() {
  local version=$1 prefix="$tools/bazel-$1"
  if ! compgen -G "$prefix/conda-meta/bazel-$version-*.json" >/dev/null; then
    conda_client >/dev/null || return 1
    say "Installing Bazel $version from conda-forge"
    if [[ $version == 8.7.0 ]]; then
      conda_bazel_8 "$prefix" || return 1
    else
      conda_create "$prefix" "bazel=$version" || return 1
    fi
  fi
  wrap_conda_bazel "$prefix" "$2"
}

# Takes the user's Bazelisk, or a Bazel of this very version.
found_bazel() {
  local version=$1 found
  found=$(command -v bazelisk || command -v bazel) && [[ $found != "$tools/bin/bazel" ]] &&
    [[ $(USE_BAZEL_VERSION=$version "$found" --version 2>/dev/null) == "bazel $version"* ]] || return 1
  if [[ -x ${found%/*}/bazel-real && -d ${found%/*/*}/conda-meta ]]; then
    wrap_conda_bazel "${found%/*/*}" "$2"
  else
    printf '#!/bin/sh\nUSE_BAZEL_VERSION=%s exec %q "$@"\n' "$version" "$found" | install_script "$2"
  fi
}

official_bazel() {
  local version=$1 machine sum advice="put Bazelisk or micromamba on PATH"
  machine=$(uname -m)
  machine=${machine/aarch64/arm64}
  case $version-$machine in
    7.7.1-x86_64) sum=115a1b62be95f29e5821d4dddffba1b058905a48019b499919c285e7f708d5e2 ;;
    7.7.1-arm64) sum=71df04ec724f1b577f1f47ec9a6b81d13f39683f6c3215cacf45fdaf40b2c5c1 ;;
    8.7.0-x86_64) sum=d7606e679b78067c811096fb3d6cf135225b528835ca396e3a4dddf957859544 ;;
    8.7.0-arm64) sum=bfe9558bd8a2ecfe4841ec46c0dbccb4b469fe22d81f2f859de0de222b3e7ce3 ;;
    *) die "no checksum is known for Bazel $version on $machine; $advice" ;;
  esac
  say "Downloading Bazel $version"
  install_packages ca-certificates curl
  curl --fail --location --silent --show-error --output "$2.tmp" \
    "https://github.com/bazelbuild/bazel/releases/download/$version/bazel-$version-linux-$machine" ||
    die "cannot download Bazel $version; $advice"
  sha256sum --check --quiet <<<"$sum  $2.tmp" >&2 || die "the download of Bazel has the wrong checksum"
  chmod +x "$2.tmp"
  mv "$2.tmp" "$2"
}

# Installs these versions, and the `bazel` that chooses among them.
setup_bazel() {
  local version program chooser
  mkdir -p "$tools/bazels"
  for version; do
    program="$tools/bazels/$version"
    [[ -x $program ]] || conda_bazel "$version" "$program" || found_bazel "$version" "$program" ||
      official_bazel "$version" "$program"
  done
  chooser=$(<"$scripts/choose-bazel.sh")
  chooser=${chooser/\'@INSTALLED@\'/"$(printf %q "$tools/bazels")"}
  cmp -s - "$tools/bin/bazel" <<<"$chooser" || install_script "$tools/bin/bazel" <<<"$chooser"
}

# Unpacks the source of an apt package into $2/source. apt's own lists and settings stay as they are.
fetch_source() {
  local package=$1 work=$2 mirror suite options
  read -r _ _ _ _ mirror suite _ < <(apt-cache madison "$package") ||
    { echo "apt does not know $package; run apt-get update" && return 1; }
  mkdir -p "$work/lists/partial"
  echo "deb-src $mirror ${suite%/*} ${suite##*/}" >"$work/sources.list"
  options=(-qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
  apt-get "${options[@]}" update
  (cd "$work" && apt-get "${options[@]}" source --download-only "$package")
  dpkg-source --extract "$work"/*.dsc "$work/source"
}

build_isal() {
  make -C "$1" -j "$(nproc)" -f Makefile.unx lib units="igzip crc" &&
    mv "$1/bin/isa-l.a" "$2"
}

build_zip() {
  cmake -S "$1" -B "$1/static" -G Ninja -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF \
    -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DENABLE_{BZIP2,GNUTLS,LZMA,MBEDTLS,OPENSSL,ZSTD}=OFF
  ninja -C "$1/static" zip &&
    mv "$1/static/lib/libzip.a" "$2"
}

# Debian and Ubuntu ship these two only as shared libraries, and jaxstack is linked statically.
setup_static_libraries() {
  [[ -f /usr/include/isa-l.h && -z ${JAXSTACK_DEV_CONDA:-} ]] && command -v dpkg-source >/dev/null || return 0
  local name work="$tools/static-build"
  for name in isal zip; do
    [[ ! -f $tools/lib/lib$name.a ]] || continue
    say "Building lib$name.a from the distribution's source package"
    rm -rf "$work"
    mkdir -p "$work" "$tools/lib"
    if ! { fetch_source "lib$name-dev" "$work" &&
      "build_$name" "$work/source" "$tools/lib/lib$name.a"; } >"$work/log" 2>&1; then
      cat "$work/log" >&2
      die "cannot build lib$name.a; put one into $tools/lib"
    fi
    rm -rf "$work"
  done
}

# Runs the command unless it has already succeeded with this requirements file.
once_per() {
  local requirements="$scripts/$1" stamp="$tools/python/$1"
  shift
  cmp -s "$requirements" "$stamp" && return
  say "Installing the Python packages of $(basename "$requirements")"
  "$@" -r "$requirements" >&2
  cp "$requirements" "$stamp"
}

setup_python() {
  export PIP_DISABLE_PIP_VERSION_CHECK=1
  if ! [[ -x $tools/python/bin/python && -x $tools/python/bin/pip ]]; then
    local base=python3
    if ! { real_python python3 && python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))'; } &>/dev/null; then
      setup_python_3_12
      base="$tools/bin/python3.12"
    fi
    "$base" -m venv --clear "$tools/python"
  fi
  once_per requirements.txt "$tools/python/bin/python" -m pip install --quiet
}

# Prints where the interpreter really is, if it runs and has its headers. A pyenv shim may do neither.
real_python() {
  "$1" -c 'import os, sys, sysconfig
assert os.path.exists(sysconfig.get_path("include") + "/Python.h")
print(os.path.realpath(sys.executable))' 2>/dev/null
}

# jax 0.11 and later need it.
setup_python_3_12() {
  local found prefix="$tools/python-3.12"
  [[ -x $tools/bin/python3.12 ]] && return
  if ! found=$(real_python python3.12); then
    say "Installing Python 3.12"
    if conda_client >/dev/null && conda_create "$prefix" python=3.12; then
      found="$prefix/bin/python3.12"
    else
      python3 -m venv --clear "$tools/uv"
      "$tools/uv/bin/pip" install --quiet uv >&2
      "$tools/uv/bin/uv" python install --quiet --no-bin --install-dir "$prefix" 3.12 >&2 ||
        die "cannot install Python 3.12; put python3.12, with its headers, on PATH"
      found=$(compgen -G "$prefix/cpython-3.12.*/bin/python3.12" | sed -n 1p)
    fi
  fi
  ln -sf "$found" "$tools/bin/python3.12"
}

lock_tools() {
  mkdir -p "$tools/bin"
  exec 8>"$tools/lock"
  flock 8
}

unlock_tools() { exec 8>&-; }

# All that it takes to build jaxstack, and no Bazel.
setup_build_tools() {
  lock_tools
  install_packages binutils ccache cmake dpkg-dev g++ git make nasm ninja-build patchelf python3-dev \
    python3-venv libcli11-dev libfmt-dev libgmock-dev libgtest-dev libisal-dev libssl-dev \
    libtomlplusplus-dev libzip-dev libzstd-dev nlohmann-json3-dev zlib1g-dev
  setup_static_libraries
  setup_python
  unlock_tools
  export JAXSTACK_DEV_TOOLS=$tools PATH="$tools/bin:$tools/python/bin:$PATH"
}

setup_tools() {
  setup_build_tools
  lock_tools
  setup_bazel 7.7.1 8.7.0
  setup_python_3_12
  unlock_tools
}

# Downloads each wheel of a list, for CPython 3.11 on x86-64, into a folder of the tools.
fetch_published() {
  local list=$1 folder="$tools/$2" requirement
  cmp -s "$list" "$folder/list" && return
  say "Downloading the wheels of $(basename "$list")"
  rm -rf "$folder"
  while read -r requirement; do
    python -m pip download --quiet --no-deps --only-binary :all: --python-version 3.11 \
      --platform=manylinux{2014,_2_27,_2_28}_x86_64 --dest "$folder" "$requirement" >&2
  done < <(grep -v '^#' "$list")
  cp "$list" "$folder/list"
}

setup_actionlint() {
  ! command -v actionlint >/dev/null && conda_client >/dev/null || return 0
  conda_create "$tools/actionlint" actionlint
  ln -sf "$tools/actionlint/bin/actionlint" "$tools/bin"
}

# Tests install from this folder, and so reach no package index.
setup_test_tools() {
  lock_tools
  install_packages clang clangd curl file fish gdb gh hipcc libamdhip64-dev libc++-dev libc++abi-dev libclang-rt-dev lld lldb man-db nginx-light \
    podman qemu-user runc strace time uidmap zsh
  setup_actionlint
  # Root's containers would escape this process's limits, so the tests run podman as another user.
  if ((EUID == 0)) && ! id jaxstack-test &>/dev/null; then useradd --no-create-home jaxstack-test; fi
  export JAXSTACK_DEV_WHEELS="$tools/wheels"
  once_per requirements-offline.txt python -m pip download --quiet --dest "$JAXSTACK_DEV_WHEELS"
  fetch_published "$scripts/published-plugins.txt" plugins
  export JAXSTACK_DEV_PLUGINS="$tools/plugins"
  unlock_tools
}

# auditwheel refuses the patchelf of Debian 12.
setup_bench_tools() {
  lock_tools
  fetch_published "$scripts/../bench/published_wheels.txt" published
  export JAXSTACK_DEV_PUBLISHED="$tools/published" JAXSTACK_DEV_PEERS="$tools/peers/bin"
  if [[ ! -x $JAXSTACK_DEV_PEERS/patchelf ]] && command -v micromamba >/dev/null; then
    micromamba create -y -q -p "$tools/peers" --override-channels -c conda-forge patchelf >&2
  fi
  unlock_tools
}

# XLA's headers, the Clang that JAX uses, and enough of LLVM's objects for a library of XLA's size.
setup_hot_workload() {
  lock_tools
  export JAXSTACK_DEV_HOT="$tools/hot-workload"
  install_packages libedit2 libffi8 libz3-4
  if [[ ! -d $JAXSTACK_DEV_HOT/llvm ]]; then
    say "Downloading the packages of the hot path's workload"
    mkdir -p "$JAXSTACK_DEV_HOT/unpacked"
    conda_client >/dev/null || die "put micromamba on PATH, for Clang 18"
    conda_create "$JAXSTACK_DEV_HOT/clang" clang-18=18.1.8 lld=18.1.8
    (
      cd "$JAXSTACK_DEV_HOT" || exit
      python -m pip download --quiet --no-deps --only-binary :all: --python-version 3.11 tensorflow-cpu==2.20.0
      python -m zipfile --extract tensorflow_cpu-*.whl .
      apt-get download -qq -o "APT::Sandbox::User=$(id -un)" llvm-19-dev lib{mlir,clang,polly}-19-dev
      for package in *.deb; do dpkg-deb --extract "$package" unpacked; done
      rm ./*.deb ./*.whl
      mv unpacked llvm
    ) >&2
  fi
  unlock_tools
}

# Real sources of XLA from TensorFlow's package, the jaxlib that was built from them, and the
# compiler and headers that it was built with.
setup_real_xla() {
  lock_tools
  export JAXSTACK_DEV_XLA="$tools/real-xla"
  if [[ ! -d $JAXSTACK_DEV_XLA/tensorflow ]] && conda_client >/dev/null; then
    say "Downloading jaxlib 0.9.1, sources of its XLA, and its toolchain"
    mkdir -p "$JAXSTACK_DEV_XLA"
    conda_create "$JAXSTACK_DEV_XLA/toolchain" clang-18=18.1.8 libstdcxx-devel_linux-64=8.5.0 sysroot_linux-64=2.28
    (
      cd "$JAXSTACK_DEV_XLA" || exit
      python -m pip download --quiet --only-binary :all: --dest wheels jax==0.9.1 jaxlib==0.9.1
      python -m pip download --quiet --no-deps --only-binary :all: tensorflow-cpu==2.21.0
      python "$scripts/real_xla.py" unpack tensorflow_cpu-*.whl unpacked
      rm tensorflow_cpu-*.whl
      mv unpacked/tensorflow tensorflow
      rmdir unpacked
    ) >&2
  fi
  unlock_tools
}

# The releases of JAX on both sides of the regressions in tests/e2e/regressions, for Python 3.12.
setup_releases() {
  local version
  lock_tools
  export JAXSTACK_DEV_RELEASES="$tools/releases"
  for version in 0.6.1 0.6.2 0.7.0 0.10.1 0.10.2; do
    [[ ! -f $JAXSTACK_DEV_RELEASES/has-$version ]] || continue
    say "Downloading jax $version"
    python -m pip download --quiet --only-binary :all: --python-version 3.12 \
      --platform=manylinux{2014,_2_27,_2_28}_"$(uname -m)" --dest "$JAXSTACK_DEV_RELEASES" "jax==$version" >&2
    touch "$JAXSTACK_DEV_RELEASES/has-$version"
  done
  unlock_tools
}

setup_newest_clang() {
  lock_tools
  export JAXSTACK_DEV_NEWEST_CLANG="$tools/clang-23/bin/clang-23"
  if [[ ! -x $JAXSTACK_DEV_NEWEST_CLANG ]]; then
    conda_client >/dev/null || die "put micromamba on PATH, for Clang 23"
    conda_create "$tools/clang-23" clang-23
  fi
  unlock_tools
}

setup_bazel_9() {
  lock_tools
  setup_bazel 9.0.0
  unlock_tools
}

setup_lint_tools() {
  lock_tools
  install_packages clang-format clang-tidy shellcheck
  unlock_tools
}
