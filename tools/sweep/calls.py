"""The arguments of JAX's functions: by the names of parameters, and a table for the rest."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


@dataclass(frozen=True)
class Data:
    """Makes the arrays for one function."""

    name: str
    rng: np.random.Generator
    dtype: Any
    shape: tuple[int, ...]

    def uniform(self, low: float, high: float, *shape: int) -> np.ndarray:
        values = self.rng.uniform(low, high, (2, *shape))
        if self.dtype.kind == "b":
            return np.asarray(values[0] > (low + high) / 2)
        if self.dtype.kind in "iu":
            return np.asarray(np.ceil(4 * values[0]).astype(int).astype(self.dtype))
        is_complex = self.dtype.kind == "c"
        return np.asarray(values[0] + 1j * values[1] if is_complex else values[0], self.dtype)

    def array(self, *shape: int) -> np.ndarray:
        """Within the domain of most of the module's functions."""
        if self.name.startswith(("random.", "scipy.special.", "scipy.stats.")):
            return self.uniform(0.1, 0.9, *shape)
        return self.uniform(-2, 2, *shape)

    def usual(self) -> np.ndarray:
        if "linalg." in self.name and len(self.shape) == 2:
            return self.definite()
        return self.array(*self.shape)

    def definite(self) -> np.ndarray:
        """Positive definite, with eigenvalues that lie apart."""
        noise = self.uniform(-0.2, 0.2, 4, 4)
        return (noise + noise.conj().T + np.diag([1.5, 2.5, 3.5, 4.5])).astype(self.dtype)

    def whole(self, low: int, high: int, *shape: int) -> np.ndarray:
        return np.asarray(self.rng.integers(low, high, shape), np.int32)


def spread(table: dict[str, Any]) -> dict[str, Any]:
    """Gives each word of a key an entry of its own."""
    return {word: value for words, value in table.items() for word in words.split()}


FIXED = spread(
    {
        "axis axis1 dimension source start_dimension": 0,
        "axis2 destination index offset order": 1,
        "N M d deg indices_or_sections k kth reps repeats shift pad_width": 2,
        "n num_classes permutation_size size": 4,
        "axes dimensions": (0,),
        "shape new_shape new_sizes dims": (2, 8),
        "dtype new_dtype": np.float32,
        "index_dtype": np.int32,
        "padding": "SAME",
        "window_strides strides": (2, 1),
    }
)

ARRAYS: dict[str, Callable[[Data], Any]] = spread(
    {
        "key": lambda d: d.whole(0, 2**31, 2).astype(np.uint32),
        "scalar fill_value start stop val": lambda d: d.uniform(0.5, 2),
        "vector other": lambda d: d.array(4),
        "signal": lambda d: d.array(64),
        "matrix": lambda d: d.array(4, 4),
        "tall": lambda d: d.array(6, 4),
        "cube": lambda d: d.array(2, 4, 4),
        "image": lambda d: d.array(2, 2, 6, 6),
        "kernel": lambda d: d.array(2, 2, 3, 3),
        "definite cov": Data.definite,
        "large": lambda d: d.uniform(2, 5, *d.shape),
        "positive": lambda d: d.uniform(0.2, 3, *d.shape),
        "fraction q": lambda d: d.uniform(0.1, 0.9, *d.shape[:1]),
        "simplex": lambda d: d.rng.dirichlet([3, 3, 3, 3]).astype(d.dtype),
        "ascending bins xp": lambda d: np.sort(d.array(*d.shape[:1])),
        "position seed data": lambda d: d.whole(1, 3),
        "indices ind counts": lambda d: d.whole(0, 4, 4),
        "labels": lambda d: d.whole(0, 4, 4, 4),
        "condition mask pred": lambda d: d.whole(0, 2, *d.shape) > 0,
        "arrays tup operands": lambda d: [d.usual(), d.usual(), d.usual()],
    }
)

# In these modules `k` and `n` are counts, and other names that are sizes elsewhere are arrays.
COUNTS: dict[str, Callable[[Data], Any]] = {
    "k": lambda d: d.whole(1, 4, *d.shape),
    "n": lambda d: d.whole(4, 7, *d.shape),
    "N": lambda d: d.whole(4, 7, *d.shape),
}


def argument_for(function: str, parameter: str, data: Data) -> object:
    if function.startswith(("scipy.special.", "scipy.stats.")) and parameter in COUNTS:
        return COUNTS[parameter](data)
    if parameter in FIXED:
        return FIXED[parameter]
    return ARRAYS.get(parameter, Data.usual)(data)


def optional_arguments(function: str, signature: inspect.Signature) -> dict[str, Any]:
    """Those without which a function cannot be traced, or draws only one number."""
    wanted: dict[str, Any] = {"size": 5, "inplace": False}
    if function.startswith("random."):
        wanted = {"shape": (4, 4)}
    known = signature.parameters
    return {
        k: v for k, v in wanted.items() if k in known and known[k].default is not known[k].empty
    }


def on_mesh(function: Callable[[jax.Array], jax.Array], x: jax.Array) -> jax.Array:
    """Runs a collective over the axis `i` of one device."""
    mesh = jax.sharding.Mesh(jax.devices()[:1], ("i",))
    rows = jax.sharding.PartitionSpec("i")
    return jax.shard_map(function, mesh=mesh, in_specs=rows, out_specs=rows, check_vma=False)(x)


def magnitudes(results: object) -> object:
    """For eigenvectors and singular vectors, whose signs and phases are arbitrary."""
    return jax.tree.map(jnp.abs, results)


ROWS = lax.GatherDimensionNumbers((1,), (0,), (0,))
ONTO_ROWS = lax.ScatterDimensionNumbers((1,), (0,), (0,))
PRODUCT = (((1,), (0,)), ((), ()))

# Each takes the function, and then arguments that are chosen by their names as above.
NUMPY: dict[str, Callable[..., Any]] = {
    "acosh arccosh": lambda f, large: f(large),
    "apply_along_axis": lambda f, x: f(jnp.cumsum, 0, x),
    "apply_over_axes": lambda f, x: f(jnp.sum, x, (0, 1)),
    "arange": lambda f: f(1, 9, 1.5),
    "array_split": lambda f, x: f(x, 3),
    "astype": lambda f, x: [f(x, t) for t in (bool, jnp.int8, jnp.float16, jnp.complex64)],
    "bartlett blackman hamming hanning": lambda f: f(9),
    "bincount": lambda f, indices, vector: f(indices, vector, length=5),
    "broadcast_to": lambda f, vector: f(vector, (2, 4)),
    "choose": lambda f, indices, matrix: f(indices, matrix, mode="clip"),
    "clip": lambda f, x, scalar: f(x, -scalar, scalar),
    "compress": lambda f, vector, matrix: f(vector > 0, matrix, axis=0, size=3),
    "cross linalg.cross": lambda f, x, y: f(x[:, :3], y[:, :3]),
    "cumulative_prod cumulative_sum": lambda f, x: f(x, axis=1, include_initial=True),
    "delete": lambda f, x: f(x, 1, axis=0),
    "dsplit": lambda f, cube: f(cube, 2),
    "einsum": lambda f, cube, matrix: f("bij,jk,bki->b", cube, matrix, cube),
    "fromfunction": lambda f: f(jnp.multiply, (2, 3)),
    "frompyfunc": lambda f, x: f(jnp.hypot, 2, 1).accumulate(x),
    "gradient": lambda f, x: f(x),
    "histogram2d": lambda f, vector, other: f(vector, other, 3),
    "histogramdd": lambda f, tall: f(tall[:, :2], 3),
    "indices": lambda f: f((2, 3)),
    "insert": lambda f, x, position, vector: f(x, position, vector, axis=0),
    "interp": lambda f, x, ascending, vector: f(x, ascending, vector),
    "isin": lambda f, labels, indices: f(labels, indices[:2]),
    "intersect1d setdiff1d setxor1d union1d": lambda f, labels, indices: f(labels, indices, size=4),
    "kaiser": lambda f: f(9, 2.0),
    "ldexp": lambda f, x, labels: f(x, labels),
    "mask_indices": lambda f: f(3, jnp.triu, size=6),
    "meshgrid ix_": lambda f, vector, other: f(vector, other),
    "pad/modes": lambda f, x: [
        f(x, 3, m) for m in ("edge", "linear_ramp", "mean", "reflect", "wrap")
    ],
    "permute_dims": lambda f, x: f(x, (1, 0)),
    "piecewise": lambda f, x: f(x, [x < 0, x > 1], [jnp.sin, jnp.exp, 2]),
    "put": lambda f, x, vector: f(x, jnp.array([7, 0, 3, 9]), vector, inplace=False),
    "put_along_axis": lambda f, x, indices, y: f(x, indices[:, None], y[:, :1], 1, inplace=False),
    "polyfit": lambda f, vector, other: f(vector, other, 1),
    "ravel_multi_index": lambda f, indices, counts: f((indices, counts), (4, 4), mode="clip"),
    "roots": lambda f, vector: f(vector, strip_zeros=False),
    "searchsorted": lambda f, ascending, x: f(ascending, x),
    "select": lambda f, x, y: f([x > 1, y > 0], [x, y]),
    "take_along_axis": lambda f, x, labels: f(x, labels, 1),
    "unpackbits": lambda f, labels: f(labels.astype(np.uint8)),
    "vectorize": lambda f, x, vector: f(jnp.dot, signature="(n),(n)->()")(x, vector),
    "where": lambda f, mask, x, y: f(mask, x, y),
    "linalg.eigh linalg.svd": lambda f, x: magnitudes(f(x)),
    "linalg.lstsq": lambda f, tall: f(tall[:, :3], tall[:, 3]),
    "linalg.norm/orders": lambda f, x: [f(x, order) for order in (1, 2, np.inf, "nuc")],
    "linalg.pinv/tall linalg.qr/tall": lambda f, tall: f(tall),
    "linalg.tensorinv": lambda f, x: f(x, 1),
    "linalg.tensorsolve": lambda f, x, vector: f(x, vector),
}

LAX: dict[str, Callable[..., Any]] = {
    "acosh": lambda f, large: f(large),
    "all_gather pmax pmean pmin psum": lambda f, x: on_mesh(lambda y: f(y, "i"), x),
    "all_to_all": lambda f, x: on_mesh(lambda y: f(y, "i", 0, 1, tiled=True), x),
    "associative_scan": lambda f, cube: f(jnp.multiply, cube, axis=1),
    "axis_index axis_size": lambda f, x: on_mesh(lambda y: y + f("i"), x),
    "batch_matmul": lambda f, cube: f(cube, cube),
    "betainc": lambda f, positive, large, fraction: f(positive[0], large[0], fraction),
    "bitcast_convert_type": lambda f, x: f(x, np.uint8),
    "block_slice": lambda f, x, position: f(x, (2, 2), (position - 1, 0)),
    "block_update": lambda f, x, y, position: f(x, y[:2, :2], (position - 1, 0)),
    "broadcast": lambda f, x: f(x, (2,)),
    "broadcast_in_dim": lambda f, vector: f(vector, (4, 2), (0,)),
    "broadcast_to_rank": lambda f, x: f(x, 3),
    "clamp": lambda f, x, y: f(-abs(y), x, abs(y)),
    "composite": lambda f, x: f(lambda y: y * jnp.sin(y), "my.op")(x),
    "cond": lambda f, scalar, x: f(scalar > 1, jnp.sin, jnp.cos, x),
    "conv conv_general_dilated": lambda f, image, kernel: f(image, kernel, (2, 1), "SAME"),
    "conv_general_dilated_local": lambda f, image, signal: f(
        image[..., :4, :4], signal.reshape(1, 4, 4, 4), (1, 1), "SAME", (2, 1)
    ),
    "conv_general_dilated_patches": lambda f, image: f(image, (2, 3), (1, 2), "SAME"),
    "conv_transpose": lambda f, image, kernel: f(image.T, kernel.T, (2, 1), "SAME"),
    "conv_with_general_padding": lambda f, image, kernel: f(
        image, kernel, (1, 1), [(1, 2), (0, 1)], (2, 1), (1, 2)
    ),
    "custom_linear_solve": lambda f, definite, vector: f(
        lambda v: definite @ v, vector, lambda _, b: jnp.linalg.solve(definite, b), symmetric=True
    ),
    "custom_root": lambda f, scalar: f(
        lambda u: u * u - scalar,
        scalar,
        lambda _, u: jnp.sqrt(u),
        lambda g, y: y / g(jnp.ones_like(y)),
    ),
    "dot_general": lambda f, x, y: f(x, y, PRODUCT),
    "dynamic_index_in_dim": lambda f, x, position: f(x, position),
    "dynamic_slice": lambda f, x, position: f(x, (position, position), (2, 3)),
    "dynamic_slice_in_dim": lambda f, x, position: f(x, position, 2),
    "dynamic_update_index_in_dim": lambda f, x, vector, position: f(x, vector, position, 0),
    "dynamic_update_slice": lambda f, x, y, position: f(x, y[:2, :3], (position, position)),
    "dynamic_update_slice_in_dim": lambda f, x, y, position: f(x, y[:2], position, 0),
    "fft": lambda f, x: f(x, lax.FftType.RFFT, (4,)),
    "fori_loop": lambda f, x: f(0, 3, lambda i, y: y * x + i, x),
    "gather": lambda f, x, indices: f(x, indices[:, None], ROWS, (1, 4)),
    "igamma igammac igamma_grad_a random_gamma_grad": lambda f, positive, large: f(positive, large),
    "index_take": lambda f, x, indices: f(x, (indices,), (0,)),
    "integer_pow": lambda f, x: f(x, 3),
    "map": lambda f, x: f(jnp.cumsum, x, batch_size=3),
    "pad": lambda f, x, scalar: f(x, scalar, [(1, -1, 2), (0, 2, 0)]),
    "pbroadcast": lambda f, x: on_mesh(lambda y: f(y, "i", 0), x),
    "platform_dependent": lambda f, x: f(x, cpu=jnp.sin, default=jnp.sin),
    "polygamma": lambda f, labels, positive: f(labels.astype(positive.dtype), positive),
    "polynomial": lambda f, x: f(x, [1.0, 0.5, -2.0]),
    "ppermute": lambda f, x: on_mesh(lambda y: f(y, "i", [(0, 0)]), x),
    "pshuffle": lambda f, x: on_mesh(lambda y: f(y, "i", [0]), x),
    "psum_scatter": lambda f, x: on_mesh(lambda y: f(y, "i", tiled=True), x),
    "pswapaxes": lambda f, x: on_mesh(lambda y: f(y[:1], "i", 0), x),
    "nd_loop": lambda f, x: f((2, 3), lambda i, j, y: y * x + i - j, x),
    "ragged_dot": lambda f, x, cube: f(x, cube, jnp.array([1, 3], np.int32)),
    "reduce": lambda f, x: f(x, np.ones((), x.dtype), lambda a, b: a * b, (0,)),
    "reduce_precision": lambda f, x: f(x, 5, 4),
    "reduce_window": lambda f, x: f(x, -np.inf, lax.max, (2, 3), (2, 1), "SAME"),
    "reduce_window/sum": lambda f, x: f(x, 0.0, lax.add, (2, 2), (1, 1), "SAME", (2, 1), (1, 2)),
    "rng_bit_generator": lambda f, key: f(jnp.tile(key, 2), (3, 5)),
    "rng_uniform": lambda f, scalar: f(-scalar, scalar, (3,)),
    "scan": lambda f, vector, x: f(lambda c, y: (c * y + 1, c), vector, x),
    "scatter scatter_mul": lambda f, x, y: f(
        x, jnp.array([[3], [0]]), y[:2], ONTO_ROWS, unique_indices=True
    ),
    "scatter_add scatter_max scatter_min scatter_sub": lambda f, x, indices, y: f(
        x, indices[:, None], y, ONTO_ROWS
    ),
    "scatter_apply": lambda f, x, indices: f(
        x, indices[:, None], jnp.sin, ONTO_ROWS, update_shape=(4, 4)
    ),
    "select_n": lambda f, labels, x, y: f(labels, x, y, -x, -y),
    "slice": lambda f, x: f(x, (1, 0), (4, 4), (2, 3)),
    "slice_in_dim": lambda f, x: f(x, 1, 3),
    "split": lambda f, x: f(x, (1, 3)),
    "squeeze": lambda f, x: f(x[None], (0,)),
    "switch": lambda f, position, x: f(position, [jnp.sin, jnp.cos, jnp.exp], x),
    "tile": lambda f, x: f(x, (2, 3)),
    "transpose": lambda f, x: f(x, (1, 0)),
    "while_loop": lambda f, x: f(lambda y: abs(y).sum() > 1, lambda y: y / 2, x),
    "zeta": lambda f, large, positive: f(large, positive),
    "linalg.cholesky_update": lambda f, x, vector: f(jnp.triu(x), vector),
    "linalg.eigh linalg.schur linalg.svd": lambda f, x: magnitudes(f(x)),
    "linalg.householder_product": lambda f, x, vector: f(x, vector),
    "linalg.lu_pivots_to_permutation": lambda f, indices: f(indices, 4),
    "linalg.ormqr": lambda f, x, vector, y: f(x, vector, y),
    "linalg.tridiagonal_solve": lambda f, x, y: f(
        x[0].at[0].set(0), x[1] + 9, x[2].at[3].set(0), y
    ),
}

RANDOM: dict[str, Callable[..., Any]] = {
    "binomial": lambda f, key, large, fraction: f(key, jnp.floor(large**3), fraction),
    "categorical": lambda f, key, matrix: f(key, matrix),
    "choice": lambda f, key, vector, simplex: f(key, vector, (3,), False, simplex),
    "clone key_data wrap_key_data": lambda f, key: f(key),
    "dirichlet": lambda f, key, x: f(key, x),
    "double_sided_maxwell weibull_min": lambda f, key, scalar: f(key, scalar, scalar, (5,)),
    "generalized_normal": lambda f, key, scalar: f(key, scalar, (5,)),
    "multinomial": lambda f, key, simplex: f(key, 20, simplex),
    "multivariate_normal": lambda f, key, vector, cov: f(key, vector, cov, (3,)),
    "normal/rbg uniform/rbg": lambda f, seed: f(jax.random.key(seed, impl="rbg"), (5,)),
    "normal/half uniform/half": lambda f, key: f(key, (5,), jnp.float16),
    "poisson/large": lambda f, key, large: f(key, 10 * large),
    "randint": lambda f, key, position: f(key, (9,), -position, 1000),
    "triangular": lambda f, key, x: f(key, -x, x, 2 * x),
    "truncated_normal": lambda f, key, x, y: f(key, -x, y),
}

OTHERS: dict[str, Callable[..., Any]] = {
    "nn.dot_product_attention": lambda f, image: f(image, image[::-1], image, is_causal=True),
    "nn.one_hot": lambda f, labels: f(labels, 4),
    "scipy.linalg.cho_solve": lambda f, x, y: f(jax.scipy.linalg.cho_factor(x), y),
    "scipy.linalg.eigh scipy.linalg.schur scipy.linalg.svd": lambda f, x: magnitudes(f(x)),
    "scipy.linalg.eigh_tridiagonal": lambda f, vector, other: f(
        vector, other[1:], eigvals_only=True
    ),
    "scipy.linalg.funm": lambda f, x: f(x, jnp.sin),
    "scipy.linalg.leslie": lambda f, vector, other: f(vector, other[1:]),
    "scipy.linalg.lu_solve": lambda f, matrix, y: f(jax.scipy.linalg.lu_factor(matrix), y),
    "scipy.linalg.rsf2csf": lambda f, x, y: f(jnp.triu(x), y),
    "scipy.ndimage.map_coordinates": lambda f, x, positive: f(x, list(positive[:2]), 1),
    "scipy.optimize.minimize": lambda f, vector: (
        f(lambda u: ((u - vector) ** 2).sum(), 0 * vector, method="BFGS").x
    ),
    "scipy.signal.csd": lambda f, signal: f(signal, signal[::-1], nperseg=16),
    "scipy.signal.detrend": lambda f, x: f(x),
    "scipy.signal.stft scipy.signal.welch": lambda f, signal: f(signal, nperseg=16),
    "scipy.sparse.linalg.bicgstab scipy.sparse.linalg.cg scipy.sparse.linalg.gmres": (
        lambda f, x, vector: f(x, vector, tol=1e-7)[0]
    ),
    "scipy.special.bernoulli": lambda f: f(8),
    "scipy.special.bessel_jn": lambda f, large: f(large, v=3, n_iter=12),
    "scipy.special.iv scipy.special.jn scipy.special.kn scipy.special.yn": (
        lambda f, positive: f(3, 4 * positive)
    ),
    "scipy.special.multigammaln": lambda f, large: f(large, 3),
    "scipy.special.ndtri_exp": lambda f, x: f(-x),
    "scipy.special.sph_harm_y": lambda f, counts, vector, other: f(
        counts, counts // 2, vector, other, n_max=3
    ),
    "scipy.special.zeta": lambda f, large, x: f(large, x),
    "scipy.stats.dirichlet.logpdf scipy.stats.dirichlet.pdf": lambda f, simplex, vector: f(
        simplex, vector
    ),
    "scipy.stats.multinomial.logpmf scipy.stats.multinomial.pmf": lambda f, counts, simplex: f(
        counts, counts.sum(), simplex
    ),
    "scipy.stats.multivariate_normal.logpdf scipy.stats.multivariate_normal.pdf": (
        lambda f, x, vector, cov: f(x, vector, cov)
    ),
    **{
        f"scipy.stats.truncnorm.{name}": lambda f, x, a, large: f(x, -a, large)
        for name in ("cdf", "isf", "logcdf", "logpdf", "logsf", "pdf", "ppf", "sf")
    },
    **{
        f"scipy.stats.pareto.{name}": lambda f, large, b: f(large, b)
        for name in ("cdf", "logcdf", "logpdf", "logsf", "pdf", "sf")
    },
}

CALLS: dict[str, Callable[..., Any]] = {
    prefix + name: call
    for prefix, table in {"numpy.": NUMPY, "lax.": LAX, "random.": RANDOM, "": OTHERS}.items()
    for name, call in spread(table).items()
}
