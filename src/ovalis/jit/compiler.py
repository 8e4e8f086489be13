"""A process that turns loops into object files, for `jit.loops`.

Left to itself, Numba optimises and assembles each kernel again for every level of caller above it.
Here it only translates, and LLVM then works once on the whole loop.
It needs changes to Numba that must not reach a user's own code, hence the separate process.
"""

import gc
import os
import pickle
import pkgutil
import sys
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir

from ovalis.jit.kernels import OPTIONS, Kernel
from ovalis.jit.loops import Loop
from ovalis.jit.machine_code import target_machine
from ovalis.jit.shortcuts import take_shortcuts

_NUMBAS_OWN = ("numba", "NRT", "nrt", "Py", "_Py", "_ZN")  # how the names of its helpers begin
_WORD = ir.IntType(8 * tuple.__itemsize__)
# NumPy's PyArrayObject: Python's header, the data, their dimensions, the shape and the strides.
_ARRAY_OBJECT = ir.LiteralStructType(
    [
        ir.ArrayType(ir.IntType(8), object.__basicsize__),
        ir.IntType(8).as_pointer(),
        ir.IntType(32),
        _WORD.as_pointer(),
        _WORD.as_pointer(),
    ]
)
_DATA, _SHAPE = 1, 3  # fields of it


def object_file(loop: Loop) -> bytes:
    """Machine code in which `loop.symbol` is a C function that takes arrays as Python objects."""
    import numba

    scalars = {int: numba.intp, float: numba.float64}
    kinds = tuple(
        scalars.get(kind) or numba.types.Array(numba.from_dtype(kind.dtype), kind.ndim, "C")
        for kind in loop.signature[0]
    )
    loop.dispatcher.compile(kinds)
    compiled = loop.dispatcher.overloads[kinds]
    module = llvm.parse_assembly(str(_entry(compiled, loop.symbol, scalars.get(loop.signature[1]))))
    libraries = [compiled.library]
    for library in libraries:
        module.link_in(library._final_module, preserve=True)
        libraries += [
            own for own in dict.fromkeys(library._linking_libraries) if own not in libraries
        ]
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != loop.symbol:
            value.linkage = "internal"

    machine, tuning = target_machine(), llvm.PipelineTuningOptions(speed_level=2)
    # Most loops here are a few vectors long, so unrolling would only cost time.
    tuning.loop_vectorization, tuning.loop_interleaving, tuning.loop_unrolling = True, False, False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    for value in (*module.functions, *module.global_variables):
        if value.is_declaration and value.name.startswith(_NUMBAS_OWN):
            raise TypeError(f"it needs {value.name}")
    return bytes(machine.emit_object(module))


def _entry(compiled: Any, symbol: str, returned: Any) -> Any:
    """A module with the C function, which calls the compiled one in Numba's own convention."""
    from numba import types

    context, signature = compiled.target_context, compiled.signature
    module = context.create_module(symbol)
    c_types = [
        _ARRAY_OBJECT.as_pointer()
        if isinstance(kind, types.Array)
        else context.get_value_type(kind)
        for kind in signature.args
    ]
    c_returned = context.get_value_type(returned) if returned else ir.VoidType()
    entry = ir.Function(module, ir.FunctionType(c_returned, c_types), symbol)
    builder = ir.IRBuilder(entry.append_basic_block())
    arguments = [
        _array(context, builder, kind, value) if isinstance(kind, types.Array) else value
        for kind, value in zip(signature.args, entry.args, strict=True)
    ]
    callee = context.declare_function(module, compiled.fndesc)
    call = context.call_conv.call_function
    _, result = call(builder, callee, signature.return_type, signature.args, arguments)
    if returned:
        builder.ret(context.cast(builder, result, signature.return_type, returned))
    else:
        builder.ret_void()
    return module


def _array(context: Any, builder: Any, kind: Any, python_object: Any) -> Any:
    """Numba's view of a C-contiguous NumPy array."""
    fields = builder.load(python_object)
    sides = builder.extract_value(fields, _SHAPE)
    shape = [builder.load(builder.gep(sides, [_WORD(axis)])) for axis in range(kind.ndim)]
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for side in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], side))
    array = context.make_array(kind)(context, builder)
    data = builder.bitcast(builder.extract_value(fields, _DATA), array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return array._getvalue()


def _bare_dispatcher(function: Callable[..., Any]) -> Any:
    """With no wrapper and no reference counts, and not compiled anew for each constant argument."""
    import numba

    bare: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    dispatcher = numba.njit(**bare, **OPTIONS)(function)
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, named: template(
        tuple(map(numba.types.unliteral, kinds)), named
    )
    return dispatcher


def main() -> None:
    """Answer each loop on standard input with its object file, or with what went wrong."""
    gc.disable()
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library may print
    take_shortcuts()
    Kernel.make_dispatcher = staticmethod(_bare_dispatcher)
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        name, symbol = pickle.load(sys.stdin.buffer)
        try:
            loop = pkgutil.resolve_name(name)
            answer = object_file(loop) if loop.symbol == symbol else "its source has changed"
        except Exception as error:  # the caller falls back on Numba, which reports a real fault
            answer = repr(error)
        answers.write(pickle.dumps(answer))
        answers.flush()
    os._exit(0)  # freeing all that Numba has built would only delay the caller


if __name__ == "__main__":
    main()
