#!/bin/sh
# Says what an image has, as lines of NAME=VALUE: Bazel, ROCm's version, and each Python named.
echo "bazel=$(command -v bazel || command -v bazelisk)"
echo "rocm=$(cat "${ROCM_PATH:-/opt/rocm}/.info/version" 2>/dev/null)"
for version; do
  abi=cp$(echo "$version" | tr -d .)
  # The first is where manylinux images keep them.
  echo "$version=$(command -v "/opt/python/${abi%t}-$abi/bin/python" || command -v "python$version")"
done
