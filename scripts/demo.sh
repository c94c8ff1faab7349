#!/usr/bin/env bash
# The README's story, on a new project in a scratch folder, and then on the published jaxlib.
set -euo pipefail

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
scratch=$(mktemp -d)
finish() {
  # This waits for a header that is being precompiled.
  jaxstack -q -C "$scratch/demo" clean >/dev/null 2>&1 || true
  (cd "$scratch/demo" && bazel clean --expunge) >/dev/null 2>&1 || true
  jaxstack -q -C "$scratch/xla" clean >/dev/null 2>&1 || true
  rm -rf "$scratch"
}
trap finish EXIT

step() {
  printf '\n$ %s\n' "$1"
  shift
  TIMEFORMAT='[%2R s]'
  time "$@"
}

program='import demo, jax; print(jax.jit(demo.scale)(jax.numpy.ones(3)))'
expect() {
  jaxstack run "${@:2}" -- python -c "$program" | tee "$scratch/output"
  grep -qxF "$1" "$scratch/output" || { echo "error: expected $1" >&2 && exit 1; }
}

cd "$scratch"
step 'jaxstack new demo && cd demo' jaxstack -q new demo
cd demo
step "jaxstack run -- python -c '$program'" expect '[2. 2. 2.]'
step "sed -i 's/kFactor = 2/kFactor = 3/' kernels/scale.h" sed -i 's/kFactor = 2/kFactor = 3/' kernels/scale.h
step 'jaxstack status' jaxstack status
step "jaxstack run -- python -c '$program'" expect '[3. 3. 3.]'
step 'jaxstack status --check' jaxstack status --check
step "sed -i 's/kFactor,/kFactor + 1,/' kernels/scale_cpu.cc" sed -i 's/kFactor,/kFactor + 1,/' kernels/scale_cpu.cc
step "jaxstack run --hot -- python -c '$program'" expect '[4. 4. 4.]' --hot

if [[ ! -d $JAXSTACK_DEV_XLA/tensorflow ]]; then
  echo "With micromamba on PATH, for Clang 18, the demo goes on to edit the published jaxlib." >&2
  exit
fi
printf '\n# A few real sources of XLA, on the published jaxlib 0.9.1. Nothing else of XLA is built.\n'
python "$scripts/real_xla.py" create "$scratch/xla"
cd "$scratch/xla"
export UV_FIND_LINKS=$JAXSTACK_DEV_XLA/wheels
program='import jax; print(jax.jit(lambda: jax.lax.rng_uniform(0., 1., (3,)))())'
rng=xla/backends/cpu/runtime/rng_state_lib.cc
step 'jaxstack develop' jaxstack develop
step "jaxstack run -- python -c '$program'" expect '[0.22009385 0.55974734 0.4823327 ]'
step "sed -i s/0x7012395/0x1234567/ $rng" sed -i s/0x7012395/0x1234567/ "$rng"
step "jaxstack run -- python -c '$program'" expect '[0.35514092 0.61376715 0.04203928]'
