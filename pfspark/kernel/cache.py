"""Saves a kernel's machine code and loads it again, under a name that says exactly where it may run.

Numba's own cache needs source files, serves one processor, and lets every process compile for itself.
"""

import contextlib
import functools
import hashlib
import importlib.util
import logging
import pickle
import re
import sys
import threading
import zlib
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numba
from numba import config, types

from pfspark.kernel import store

Kinds = tuple[Any, ...]  # Numba's types of a kernel's arguments

_V2 = ("cx16", "sahf", "popcnt", "sse3", "ssse3", "sse4.1", "sse4.2")
# LLVM's names for whole families of processors, best first, with the instructions that each needs.
_FAMILIES = {
    "x86-64-v3": (*_V2, "avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"),
    "x86-64-v2": _V2,
    "generic": (),
}


def attach(kernel: Any) -> None:
    """Make a kernel look for its machine code before it compiles."""
    compile_for = kernel.compile
    askers: dict[Kinds, int] = {}

    def load_or_compile(given: Kinds) -> Any:
        # Kernels never write to their inputs, so one piece of code serves read-only arrays too.
        kinds = tuple(map(_writable, given))
        if kinds not in kernel.overloads and not _load(kernel, kinds):
            with store.turn(name_of(kernel, kinds)):
                if kinds not in kernel.overloads and not _load(kernel, kinds):
                    announce_compiling()
                    compile_for(kinds)
                    _save(kernel, kinds)
        entry_point = compile_for(kinds)
        # Two threads may ask at once, and Numba would not choose between two entries for the same types.
        if kinds != given and askers.setdefault(given, threading.get_ident()) == threading.get_ident():
            with contextlib.suppress(Exception):  # Without this, each such call comes here again.
                kernel._insert([kind._code for kind in given], entry_point, False)
        return entry_point

    kernel.compile, kernel.get_call_template = load_or_compile, _refuse_call


def _refuse_call(*_: Any) -> None:
    raise TypeError("A kernel cannot call a kernel. Move what they share into a routine.")


def _writable(kind: Any) -> Any:
    if isinstance(kind, types.Array):
        return kind.copy(readonly=False)
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types(list(map(_writable, kind)), getattr(kind, "instance_class", None))
    return kind


def name_of(kernel: Any, kinds: Kinds) -> str:
    """The name covers everything that shapes the code, but for the processor."""
    build = (sys.implementation.cache_tag, getattr(sys, "abiflags", ""), llvm.get_process_triple())
    compiler = (numba.__version__, llvmlite.__version__, bool(config.BOUNDSCHECK), int(config.OPT))
    sources = (_fingerprint(kernel.py_func.__module__), _fingerprint(__name__))
    facts = (sources, [kind.name for kind in kinds], build, compiler)
    return f"{kernel.py_func.__name__}-{_digest(str(facts))}"


@functools.cache
def _fingerprint(module: str) -> str:
    """Hash a module with the kernel modules it imports, since their code is compiled into it."""
    spec: Any = importlib.util.find_spec(module)
    source = spec.loader.get_source(module) or ""
    imported = re.findall(r"^ *from (pfspark\.kernel\.[\w.]+) import", source, re.MULTILINE)
    return _digest("".join([source, *map(_fingerprint, imported)]))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@functools.cache
def targets() -> list[str]:
    """Name the kinds of code that may run here: first what this process compiles, then its processor's families."""
    if config.CPU_NAME in _FAMILIES and config.CPU_FEATURES == "":
        return [config.CPU_NAME]
    try:
        features = dict(llvm.get_host_cpu_features())
    except RuntimeError:
        features = {}
    chosen = (config.CPU_NAME, config.CPU_FEATURES, config.ENABLE_AVX)
    own = _digest(str((llvm.get_host_cpu_name(), sorted(features.items()), chosen)))
    if config.CPU_NAME or config.CPU_FEATURES is not None:
        return [own]
    features["avx"] = features.get("avx") and config.ENABLE_AVX
    return [own, *(family for family, needs in _FAMILIES.items() if all(map(features.get, needs)))]


def families() -> list[str]:
    """Name the code that also runs on other processors, best first. A processor that is set for Numba stands."""
    return targets()[1:] or targets()


@functools.cache
def announce_compiling() -> None:
    logging.getLogger("pfspark").info("Compiling the kernels for this machine. Later runs will skip this.")


def _load(kernel: Any, kinds: Kinds) -> bool:
    name = name_of(kernel, kinds)
    for target in targets():
        if data := store.read(f"{name}.{target}"):
            with contextlib.suppress(Exception):  # Numba's private parts have changed.
                from numba.core.compiler import CompileResult
                from numba.core.compiler_lock import global_compiler_lock

                with global_compiler_lock:
                    if kinds not in kernel.overloads:
                        parts = pickle.loads(zlib.decompress(data))
                        kernel.add_overload(CompileResult._rebuild(kernel.targetctx, *parts))
                return True
    return False


def _save(kernel: Any, kinds: Kinds) -> None:
    with contextlib.suppress(Exception):  # The disk is full, or Numba's private parts have changed.
        from numba.core.compiler_lock import global_compiler_lock
        from numba.core.serialize import dumps

        with global_compiler_lock:
            result = kernel.overloads[kinds]
            (label, form, (machine_code, _)), *rest = result._replace(type_annotation="")._reduce()
            # Numba also keeps the intermediate code, which is larger, and reads only the entry's name from it.
            stub = llvm.parse_assembly(f'define void @"{result.fndesc.llvm_cpython_wrapper_name}"() {{ ret void }}')
            data = dumps(((label, form, (machine_code, stub.as_bitcode())), *rest))
        if not result.library.has_dynamic_globals:
            store.write(f"{name_of(kernel, kinds)}.{targets()[0]}", zlib.compress(data))
