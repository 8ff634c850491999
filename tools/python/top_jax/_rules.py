"""Chooses how JAX lowers each primitive for Top."""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping
from functools import partial

import jax
from jax._src import core
from jax._src.interpreters import mlir
from jax._src.lax import lax, linalg, special
from jax._src.lax.control_flow import conditionals

from top_jax._plugin import PLATFORM

# JAX would replace these by long formulas, which are slower to compile and less accurate.
_SPECIAL_FUNCTIONS = {
    special.bessel_i0e_p: "bessel_i0e",
    special.bessel_i1e_p: "bessel_i1e",
    special.digamma_p: "digamma",
    special.erf_inv_p: "erf_inv",
    special.erfc_p: "erfc",
    special.lgamma_p: "lgamma",
    special.polygamma_p: "polygamma",
    special.zeta_p: "zeta",
    lax.nextafter_p: "next_after",
}


def _lower_special(
    primitive: core.Primitive,
    ctx: mlir.LoweringRuleContext,
    *operands: mlir.IrValues,
    **params: object,
) -> object:
    # An exported program may not name ops that only Top has.
    if ctx.module_context.lowering_parameters.for_export:
        return mlir._lowerings[primitive].rule(ctx, *operands, **params)
    return jax.ffi.ffi_lowering(f"top.{_SPECIAL_FUNCTIONS[primitive]}")(ctx, *operands)


def _lower_choice(
    primitive: core.Primitive,
    key: str,
    ctx: mlir.LoweringRuleContext,
    *operands: mlir.IrValues,
    **params: core.ParamDict,
) -> object:
    """`lax.platform_dependent` lists each branch's platforms under `key`, with None for a default.

    A default is meant to run anywhere, whereas a CPU's branch may call a kernel for XLA. So Top
    gets the CPU's only if JAX would have nothing to choose.
    """
    platforms = params.get(key)
    if platforms and all(names and PLATFORM not in names for names in platforms):
        params[key] = tuple((*names, PLATFORM) if "cpu" in names else names for names in platforms)
    return mlir._lowerings[primitive].rule(ctx, *operands, **params)


class _Rules(MutableMapping[core.Primitive, mlir.LoweringRuleEntry]):
    """The rules that stand in for JAX's general ones: those registered for Top, then the CPU's.

    A CPU's rule often works around XLA or calls a library's own native code, so it is taken only
    where there is no general one, or where Top has the routine of LAPACK that it calls. This is a
    view, since libraries register rules whenever they are imported.
    """

    def __init__(self) -> None:
        self._own = dict(mlir._platform_specific_lowerings[PLATFORM])
        self._cpu = mlir._platform_specific_lowerings["cpu"]
        self._linear_algebra = {p for p in vars(linalg).values() if isinstance(p, core.Primitive)}

    def __getitem__(self, primitive: core.Primitive) -> mlir.LoweringRuleEntry:
        if primitive in self._own:
            return self._own[primitive]
        if primitive in mlir._lowerings and primitive not in self._linear_algebra:
            raise KeyError(primitive)
        return self._cpu[primitive]

    def __setitem__(self, primitive: core.Primitive, rule: mlir.LoweringRuleEntry) -> None:
        self._own[primitive] = rule

    def __delitem__(self, primitive: core.Primitive) -> None:
        del self._own[primitive]

    def __iter__(self) -> Iterator[core.Primitive]:
        return (primitive for primitive in self._own | self._cpu if primitive in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def install() -> None:
    mlir._platform_specific_lowerings[PLATFORM] = _Rules()
    for primitive in _SPECIAL_FUNCTIONS:
        mlir.register_lowering(primitive, partial(_lower_special, primitive), platform=PLATFORM)
    for primitive, key in (
        (conditionals.platform_index_p, "platforms"),
        (conditionals.cond_p, "branches_platforms"),
    ):
        mlir.register_lowering(primitive, partial(_lower_choice, primitive, key), platform=PLATFORM)
    mlir._platforms_with_donation.append(PLATFORM)
