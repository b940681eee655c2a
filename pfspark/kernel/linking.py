"""Makes LLVM optimise a kernel once, with all its helpers linked in.

Left alone, Numba optimises each helper and makes machine code of it, and then does both again in
every caller up to the kernel. That is most of the time that compiling takes.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

for _name in ("_optimize_final_module", "_finalize_final_module", "_finalized", "get_pointer_to_function", "codegen"):
    getattr(JITCodeLibrary, _name)  # Raises if Numba no longer has what is overridden here.


class _NeverLoaded:
    def set_env(self, name: str, environment: Any) -> None:
        pass


class _Helper(JITCodeLibrary):
    """Stays LLVM's intermediate code, for kernels to link in."""

    codegen = _NeverLoaded()

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _Kernel(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        # LLVM drops the unused arguments of a function that nothing outside can call.
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class Pipeline(Compiler):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        library = _Helper if self.state.flags.no_cpython_wrapper else _Kernel
        self.state.library = library(self.state.targetctx.codegen(), "pfspark")
        self.state.library.enable_object_caching()
