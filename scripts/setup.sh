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

apt_install() {
  if ! command -v dpkg-query >/dev/null; then
    say "No apt here; assuming that the equivalents of these are installed: $*"
    return
  fi
  local package missing=() installed sudo=()
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for package; do
    [[ $'\n'$installed$'\n' == *$'\n'"installed $package"$'\n'* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
    sudo=(sudo)
  fi
  say "Installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# conda-forge's own wrapper splits arguments at spaces. Its Bazel also needs its own Java, and
# finds its helper programs only below this output root.
wrap_conda_bazel() {
  local prefix=$1 wrapper=$2
  {
    echo '#!/usr/bin/env bash'
    printf 'prefix=%q\n' "$prefix"
    cat <<'END'
export JAVA_HOME=$prefix/lib/jvm
[[ ${1:-} == --version ]] && exec "$prefix/bin/bazel-real" --version
exec "$prefix/bin/bazel-real" --output_user_root="$prefix/share/bazel" "$@"
END
  } >"$wrapper.tmp"
  chmod +x "$wrapper.tmp"
  mv "$wrapper.tmp" "$wrapper"
}

conda_bazel() {
  local version=$1 wrapper=$2 client prefix="$tools/bazel-$1"
  for client in micromamba mamba conda; do
    command -v "$client" >/dev/null || continue
    say "Installing Bazel $version with $client"
    rm -rf "$prefix"
    "$client" create -y -q -p "$prefix" --override-channels -c conda-forge "bazel=$version" >&2 || continue
    wrap_conda_bazel "$prefix" "$wrapper"
    return
  done
  return 1
}

official_bazel() {
  local name sum
  case $(uname -m) in
    x86_64) name=x86_64 sum=c97f02133adce63f0c28678ac1f21d65fa8255c80429b588aeeba8a1fac6202b ;;
    aarch64) name=arm64 sum=d7aedc8565ed47b6231badb80b09f034e389c5f2b1c2ac2c55406f7c661d8b88 ;;
    *) die "Bazel has no release for $(uname -m); put Bazel 7 on PATH" ;;
  esac
  say "Downloading Bazel 7.4.1"
  apt_install ca-certificates curl
  curl --fail --location --silent --show-error --output "$1.tmp" \
    "https://github.com/bazelbuild/bazel/releases/download/7.4.1/bazel-7.4.1-linux-$name" ||
    die "cannot download Bazel; put Bazel 7, Bazelisk or micromamba on PATH"
  sha256sum --check --quiet <<<"$sum  $1.tmp" >&2 || die "the download of Bazel has the wrong checksum"
  chmod +x "$1.tmp"
  mv "$1.tmp" "$1"
}

setup_bazel() {
  local wrapper="$tools/bin/bazel" found prefix
  [[ -x $wrapper ]] && return
  found=$(command -v bazel || command -v bazelisk || true)
  if [[ -n $found && $(USE_BAZEL_VERSION=7.7.1 "$found" --version 2>/dev/null) == "bazel 7."* ]]; then
    prefix=$(dirname "$(dirname "$found")")
    if [[ -x $prefix/bin/bazel-real && -d $prefix/conda-meta ]]; then
      wrap_conda_bazel "$prefix" "$wrapper"
    else
      ln -sf "$found" "$wrapper"
    fi
  else
    conda_bazel 7.7.1 "$wrapper" || official_bazel "$wrapper"
  fi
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
  command -v dpkg-query >/dev/null || return 0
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
  if ! [[ -x $tools/python/bin/python && -x $tools/python/bin/pip ]]; then
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' || die "JAX needs Python 3.10 or later"
    python3 -m venv --clear "$tools/python"
  fi
  once_per requirements.txt "$tools/python/bin/python" -m pip install --quiet
}

lock_tools() {
  mkdir -p "$tools/bin"
  exec 8>"$tools/lock"
  flock 8
}

unlock_tools() { exec 8>&-; }

setup_tools() {
  lock_tools
  apt_install binutils ccache cmake dpkg-dev g++ git make nasm ninja-build patchelf python3-dev \
    python3-venv libcli11-dev libfmt-dev libgmock-dev libgtest-dev libisal-dev libssl-dev \
    libtomlplusplus-dev libzip-dev libzstd-dev nlohmann-json3-dev zlib1g-dev
  setup_static_libraries
  setup_bazel
  setup_python
  unlock_tools
  export JAXSTACK_DEV_TOOLS=$tools PATH="$tools/bin:$tools/python/bin:$PATH"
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

# Tests install from this folder, and so reach no package index.
setup_test_tools() {
  lock_tools
  apt_install clang clangd curl file fish gdb gh hipcc libamdhip64-dev libclang-rt-dev lld lldb nginx-light \
    podman qemu-user runc strace time uidmap zsh
  if ! command -v actionlint >/dev/null && command -v micromamba >/dev/null; then
    micromamba create -y -q -p "$tools/actionlint" --override-channels -c conda-forge actionlint >&2
    ln -sf "$tools/actionlint/bin/actionlint" "$tools/bin"
  fi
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

setup_lint_tools() {
  lock_tools
  apt_install clang-format clang-tidy shellcheck
  unlock_tools
}
