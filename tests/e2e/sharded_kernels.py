"""Run by test_kit.py in a new project: its operations on four CPU devices."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

jax.config.update("jax_num_cpu_devices", 4)

import demo  # noqa: E402

X, WEIGHT = np.float32(np.random.default_rng(0).normal(size=(8, 6, 16))), np.float32(range(16))


def loss(x, weight):
    return (demo.scale(demo.rms_norm(x, weight)) ** 2).sum()


def placed(kind, *axes):
    mesh = jax.make_mesh((2, 2), ("a", "b"), axis_types=(kind, kind))
    return mesh, jax.device_put(X, NamedSharding(mesh, P(*axes)))


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
@pytest.mark.parametrize("axes", [(("a", "b"),), ("a", "b")])
def test_a_sharded_batch_stays_sharded(kind, axes):
    mesh, x = placed(kind, *axes)
    for function in (demo.rms_norm, jax.vmap(demo.rms_norm, (0, None)), jax.grad(loss, (0, 1))):
        expected = function(X, WEIGHT)
        with jax.set_mesh(mesh):
            assert "all-gather" not in jax.jit(function).lower(x, WEIGHT).compile().as_text()
            actual = function(x, WEIGHT)
        assert jax.tree.leaves(actual)[0].sharding.is_equivalent_to(x.sharding, 3)
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-4, 1e-2), actual, expected)
    half = x.astype(jnp.bfloat16)
    assert demo.scale(half).sharding.is_equivalent_to(x.sharding, 3)
    assert "all-gather" not in jax.jit(demo.scale).lower(half).compile().as_text()


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_every_derivative_and_a_broadcast_stay_sharded(kind):
    def mixed(x):
        sums = demo.segment_cumsum(x, WEIGHT % 5 == 0)
        return jax.vmap(demo.rms_norm, (0, None))(sums, WEIGHT / 8)

    def hessian_times(x):
        return jax.jvp(jax.grad(lambda x: (mixed(x) ** 2).sum()), [x], [x * x])[1]

    mesh, x = placed(kind, "a", "b")
    for function in (lambda x: jax.jvp(mixed, [x], [x * x])[1], hessian_times):
        expected = jax.jit(function)(X)
        with jax.set_mesh(mesh):
            compiled = jax.jit(function).lower(x).compile()
            actual = compiled(x)
        assert "all-gather" not in compiled.as_text()
        assert actual.sharding.is_equivalent_to(x.sharding, 3)
        np.testing.assert_allclose(actual, expected, 1e-3, 1e-3)


def test_a_gather_is_never_silent():
    with warnings.catch_warnings(record=True) as caught:
        y = demo.rms_norm(placed(AxisType.Auto, None, None, "a")[1], WEIGHT)
    assert "each device gathers it" in " ".join(str(each.message) for each in caught)
    np.testing.assert_allclose(y, demo.rms_norm(X, WEIGHT))
    with pytest.raises(ValueError, match="sharded within one"):
        demo.rms_norm(placed(AxisType.Explicit, None, None, "a")[1], WEIGHT)


def test_inside_shard_map():
    mesh, x = placed(AxisType.Auto, "a")
    local = jax.shard_map(demo.rms_norm, mesh=mesh, in_specs=(P("a"), P()), out_specs=P("a"))
    actual, expected = (
        jax.grad(lambda w, f=f: f(x, w).sum())(WEIGHT) for f in (local, demo.rms_norm)
    )
    np.testing.assert_allclose(actual, expected, 1e-4, 1e-4)
    actual, expected = (
        jax.jit(jax.hessian(lambda w, f=f: (f(x, w) ** 2).sum()))(WEIGHT)
        for f in (local, demo.rms_norm)
    )
    np.testing.assert_allclose(actual, expected, 1e-4, 1e-3)
    largest = jax.shard_map(
        lambda x: demo.top_k(x, k=1)[0], mesh=mesh, in_specs=P("a"), out_specs=P("a")
    )
    np.testing.assert_array_equal(jax.grad(lambda x: largest(x).sum())(x), X.max(2)[..., None] == X)


def test_an_operation_with_layouts():
    x = placed(AxisType.Auto, "a")[1]
    assert "all-gather" not in jax.jit(demo.lu).lower(x).compile().as_text()
    np.testing.assert_allclose(demo.lu(x)[0], jax.lax.linalg.lu(X)[0], atol=1e-5)
