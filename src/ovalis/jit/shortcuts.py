"""Changes that make Numba only translate, and do that sooner. They are for `jit.compiler` alone.

None alters what the code computes. If one does not suit another release of Numba, it is left out
or the loop fails to compile and runs as an ordinary kernel. Either is only slower.
"""

import pkgutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

_SKIPPED = (
    # LLVM works once, on the whole loop.
    "codegen.JITCodeLibrary._optimize_functions",
    "codegen.JITCodeLibrary.finalize",
    "codegen.JITCPUCodegen.set_env",
    # A loop has no reference counts, closures or array expressions.
    "postproc.PostProcessor._insert_var_dels",
    "untyped_passes.InlineClosureLikes.run_pass",
    "typed_passes.NopythonRewrites.run_pass",
    # Nobody listens.
    "event.broadcast",
)
_REMEMBERED = (
    "base._has_loc",
    "base.BaseContext.get_abi_sizeof",
    "typing.context.BaseContext.resolve_getattr",
)


def take_shortcuts() -> None:
    """Import Numba and change it, for the rest of this process."""
    sys.modules["scipy.linalg.cython_blas"] = None  # type: ignore[assignment]  # slow to import
    from numba.core.registry import cpu_target

    cpu_target.target_context.refresh()
    for name in _SKIPPED:
        _replace(name, lambda _: _skip)
    for name in _REMEMBERED:
        _replace(name, cache)
    _replace("types.functions.BaseFunction.get_call_type", _remembering_calls)
    _replace("lowering.Lower.lower_getitem", _direct_reading)
    _replace("lowering.Lower.lower_setitem", _direct_writing)
    _replace("lowering.Lower.lower_expr", _direct_fields)
    _replace("compiler_machinery.PassManager._ENFORCING", lambda _: False)


def _replace(name: str, change: Callable[[Any], Any]) -> None:
    owner_name, attribute = f"numba.core.{name}".rsplit(".", 1)
    with suppress(ImportError, AttributeError):
        owner = pkgutil.resolve_name(owner_name)
        setattr(owner, attribute, change(getattr(owner, attribute)))


def _skip(*_: Any, **__: Any) -> bool:
    return False  # from a pass: nothing was changed


def _remembering_calls(resolve: Callable[..., Any]) -> Callable[..., Any]:
    """Numba tries dozens of overloads for each `+`, and does so again on each of its passes."""
    by_position = cache(lambda function, context, kinds: resolve(function, context, kinds, {}))

    def remembering(function: Any, context: Any, kinds: Any, named: Any) -> Any:
        if named:
            return resolve(function, context, kinds, named)
        return by_position(function, context, tuple(kinds))

    return remembering


def _element(lower: Any, array: Any, index: Any) -> Any:
    """The address of one number of a C-contiguous array, or None for any other indexing.

    It takes a fraction of the instructions of Numba's way, which serves slices too.
    """
    from numba import intp, types

    kind, index_kind, builder = lower.typeof(array.name), lower.typeof(index.name), lower.builder
    is_tuple = isinstance(index_kind, types.BaseTuple)
    index_kinds = index_kind.types if is_tuple else (index_kind,)
    plain = isinstance(kind, types.Array) and kind.layout == "C" and kind.ndim == len(index_kinds)
    if not (plain and isinstance(kind.dtype, types.Number)):
        return None
    if not all(isinstance(own, types.Integer) for own in index_kinds):
        return None
    field = lower.context.data_model_manager[kind].get_field_position
    fields, indices, flat = lower.loadvar(array.name), lower.loadvar(index.name), None
    for axis, own in enumerate(index_kinds):
        at = builder.extract_value(indices, axis) if is_tuple else indices
        at = lower.context.cast(builder, at, own, intp)
        side = builder.extract_value(fields, [field("shape"), axis])
        if own.signed:
            at = builder.select(builder.icmp_signed("<", at, at.type(0)), builder.add(at, side), at)
        flat = at if flat is None else builder.add(builder.mul(flat, side), at)
    return builder.gep(builder.extract_value(fields, field("data")), [flat], inbounds=True)


def _direct_reading(usual: Callable[..., Any]) -> Callable[..., Any]:
    def read(
        lower: Any, wanted: Any, expression: Any, array: Any, index: Any, signature: Any
    ) -> Any:
        if (address := _element(lower, array, index)) is None:
            return usual(lower, wanted, expression, array, index, signature)
        value = lower.builder.load(address)
        return lower.context.cast(lower.builder, value, signature.return_type, wanted)

    return read


def _direct_writing(usual: Callable[..., Any]) -> Callable[..., Any]:
    def write(lower: Any, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if (address := _element(lower, array, index)) is None:
            return usual(lower, array, index, value, signature)
        kinds = lower.typeof(value.name), lower.typeof(array.name).dtype
        return lower.builder.store(
            lower.context.cast(lower.builder, lower.loadvar(value.name), *kinds), address
        )

    return write


def _direct_fields(usual: Callable[..., Any]) -> Callable[..., Any]:
    """An array within a record is a constant apart from its address."""
    from numba.core import cgutils, types

    def evaluate(lower: Any, wanted: Any, expression: Any) -> Any:
        record = lower.typeof(expression.value.name) if expression.op == "getattr" else None
        if not (isinstance(record, types.Record) and isinstance(wanted, types.NestedArray)):
            return usual(lower, wanted, expression)
        model, builder = lower.context.data_model_manager[wanted], lower.builder
        known: dict[str, Any] = {"nitems": wanted.nitems, "itemsize": wanted.strides[-1]}
        known |= {"shape": list(wanted.shape), "strides": list(wanted.strides)}
        array = model.get_value_type()([known.get(name) for name in model._fields])
        base, data = lower.loadvar(expression.value.name), model.get_field_position("data")
        address = cgutils.get_record_member(
            builder, base, record.offset(expression.attr), lower.context.get_data_type(wanted.dtype)
        )
        return builder.insert_value(array, address, data)

    return evaluate
