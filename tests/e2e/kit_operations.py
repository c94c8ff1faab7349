"""Run by test_kit.py in a new project with tests/kit/teams.cc: signatures, rules and their check."""

import re

import demo
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from demo._ffi import call, operation
from demo._jaxkit.signature import Signature
from demo._jaxkit.testing import MODES, check_operation

ONE = [((2,), 6)]
X = np.float32(np.random.default_rng(0).normal(size=(2, 6)))


def result_shape(text, *shapes, **attributes):
    signature = Signature("op", text, ["float32"])
    return signature.results[0].shape(*signature.fit(shapes, attributes))


@pytest.mark.parametrize(
    ("text", "shapes", "attributes", "expected"),
    [
        ("... d -> ... d/2 2", [(3, 8)], {}, (3, 4, 2)),
        ("n+1 -> n", [(5,)], {}, (4,)),
        ("2*n + 1, n*m -> m (n - 1) * 2", [(7,), (12,)], {}, (4, 4)),
        ("m n -> min(m, n) (n+k-1)//k", [(3, 10)], {"k": 4}, (3, 3)),
        ("... in, ... in -> ... in%3 where 0 < in <= 9", [(4, 1, 5), (2, 5)], {}, (4, 2, 2)),
    ],
)
def test_arithmetic_in_a_signature(text, shapes, attributes, expected):
    assert result_shape(text, *shapes, **attributes) == expected


@pytest.mark.parametrize(
    ("text", "shapes", "attributes", "message"),
    [
        ("n, n+1 -> n", [(3,), (3,)], {}, "3 should be 4, since `n` is 3"),
        ("2*n -> n", [(3,)], {}, "in `2*n`, 3 is not a multiple of 2"),
        ("n -> n-k", [(3,)], {"k": 5}, "negative, since `n` is 3 and the attribute `k` is 5"),
        ("n -> k", [(3,)], {"k": 1.5}, "the attribute `k` of op must be an integer, not 1.5"),
        ("n -> n/k", [(3,)], {"k": 0}, "3 is not a multiple of 0"),
        ("n -> k", [(3,)], {}, "op needs the attribute `k`"),
        ("..., ... -> ...", [(2,), (3,)], {}, "the batches do not broadcast"),
        ("n -> n**2", [(3,)], {}, "in the signature of op, cannot read `n**2`"),
        ("n -> n where n", [(3,)], {}, "write a condition"),
    ],
)
def test_what_does_not_fit_is_explained(text, shapes, attributes, message):
    with pytest.raises((TypeError, ValueError), match=re.escape(message)):
        result_shape(text, *shapes, **attributes)


def new_take():
    return operation("take", "... n, ... m: int32 -> ... m", ["float32"])


def take_reference(x, places):
    return jnp.take_along_axis(x, places, -1)


def scatter(x, places, dy):
    return jax.vjp(lambda x: take_reference(x, places), x)[1](dy)[0]


def test_an_integer_operand_needs_no_rule_and_batches_broadcast():
    take = new_take()
    take.gradient(scatter)
    assert check_operation(take, take_reference, ONE) == MODES
    places = np.int32([[[0, 1]], [[5, 5]], [[2, 0]]])
    assert take(X, places).shape == (3, 2, 2)
    gradient = jax.grad(lambda x: take(x, places).sum())(X)
    assert gradient.tolist() == [[2, 1, 1, 0, 0, 2]] * 2


def test_a_rule_may_list_the_integers_too():
    top_k = operation("top_k", "... n -> ... k, ... k: int32", ["float32"], k=2)
    top_k.gradient(lambda x, dy, _, *, k, results: (scatter(x, results[1], dy),))
    take = new_take()
    take.gradient(lambda x, places, dy: (scatter(x, places, dy), None))
    actual = jax.grad(lambda x: take(top_k(x)[0], np.int32([1])).sum())(X)
    np.testing.assert_array_equal(actual, np.sort(X)[:, -2:-1] == X)


def test_integer_results_need_no_rule():
    extremes = operation("extremes", "... n -> ...: int32, ...: int32", ["float32"], width=0)
    gradient = jax.grad(lambda x: x[extremes(x)[0]])(X[0])
    np.testing.assert_array_equal(gradient, X[0] == X[0].max())
    assert check_operation(extremes, lambda x, width: (x.argmax(-1), x.argmin(-1)), ONE) == []


def test_the_operands_of_a_check_may_be_chosen():
    take, seen = new_take(), []

    def reference(x, places):
        seen.append((x.shape, places.shape))
        return take_reference(x, places)

    zeros = {1: lambda random, shape: np.zeros(shape)}
    check_operation(take, reference, [((), 2)], make=zeros, where="n >= m + 3")
    check_operation(take, reference, operands=[(X, np.int32([[5], [0]]))])
    assert set(seen) == {((5,), (2,)), ((2, 6), (2, 1))}
    with pytest.raises(ValueError, match="nothing is left to check take with"):
        check_operation(take, reference, ONE, where="n < 0")
    with pytest.raises(TypeError, match="top_k needs the attribute `k`"):
        check_operation(demo.top_k, jax.lax.top_k)


def test_a_check_blames_what_is_wrong():
    take = new_take()
    with pytest.raises(IndexError, match="The reference, and not the kernel, failed for take"):
        check_operation(take, lambda x, places: x[0, 0, 0], ONE)
    take.gradient(scatter)
    take.tangent(lambda x, places, dx: 2 * take_reference(dx, places))
    with pytest.raises(AssertionError, match=r"take\(float32\[2, 6\], int32\[2, 6\]\), forward,"):
        check_operation(take, take_reference, ONE)
    take.gradient(lambda x, places, dy: dy[0])
    with pytest.raises(TypeError, match="the gradient of take must have the shape"):
        check_operation(take, take_reference, ONE)


def new_scale():
    return operation("scale", "... -> ...", ["float32"])


def test_a_missing_mode_names_the_rule_that_would_give_it():
    scale = new_scale()
    assert jax.grad(lambda x: x * jax.lax.stop_gradient(scale(x)))(1.0) == 2
    with pytest.raises(NotImplementedError, match=r"give it one with @scale\.gradient"):
        jax.grad(scale)(1.0)

    scale.gradient(lambda x, dy: call("scale", [(dy.shape, dy.dtype)], dy))
    assert check_operation(scale, lambda x: 2 * x, ONE)[0] == "reverse"
    with pytest.raises(NotImplementedError, match=r"scale has no forward mode.*@scale\.tangent"):
        jax.jacfwd(scale)(1.0)

    other = new_scale()
    other.tangent(lambda x, dx: other(dx))
    assert jax.jacfwd(other)(1.0) == 2
    with pytest.raises(NotImplementedError, match=r"scale has no gradient.*@scale\.gradient"):
        jax.grad(other)(1.0)


def test_residuals_are_never_taken_for_constants():
    norm = operation("rms_norm", "... n, n -> ... n | ...: float32", ["float32"], eps=1e-6)

    @norm.gradient
    def _(x, weight, dy, *, residuals, results, eps):
        scale = residuals[..., None]
        dx = scale * (dy * weight - x * scale * (dy * results).mean(-1, keepdims=True))
        return dx, (x * dy * scale).sum(range(x.ndim - 1))

    assert check_operation(norm, demo.rms_norm, ONE) == ["reverse", "forward"]
    with pytest.raises(NotImplementedError, match="its residuals have no first"):
        jax.hessian(lambda x: norm(x, x)[0])(X[0])


def test_derivatives_compose_with_the_other_transformations():
    def plain(x, weight):
        return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6) * weight

    def derivatives(norm, x):
        def loss(x, weight):
            layer = jax.checkpoint(lambda h, w: (jax.vmap(norm, (0, None))(h, w) + h, None))
            return (jax.lax.scan(layer, x, weight)[0] ** 2).sum()

        def one(t):
            return norm(x[0] + t, x[1])[0]

        return (
            jax.vmap(jax.grad(loss, (0, 1)), (None, 2))(x, jnp.stack([x, x + 1], 2)),
            jax.hessian(loss, 1)(x, x),
            jax.grad(jax.jacfwd(jax.grad(one)))(0.5),
        )

    actual, expected = (
        jax.jit(derivatives, static_argnums=0)(f, X) for f in (demo.rms_norm, plain)
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-3, 1e-3), actual, expected)
