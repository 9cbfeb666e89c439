"""Spare numba the parts of compiling that do nothing for kernels. They are most of its work.

- A helper is compiled only as far as LLVM's IR, to be linked into the kernels that call it. numba
  would also optimise it and make machine code of it, with all the helpers below it.
- A kernel is optimised as a whole. numba would first optimise each of its functions alone.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Skips the optimisation of each function alone."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _HelperLibrary(_KernelLibrary):
    """Also skips the optimisation of the whole module, and its machine code."""

    @property
    def codegen(self) -> "_HelperLibrary":
        """Stand in for the code generator, whose `set_env` would need machine code."""
        return self

    def set_env(self, name: str, environment: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelCompiler(Compiler):  # type: ignore[misc]
    """numba's usual pipeline, which writes into a `library_class`."""

    library_class = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class HelperCompiler(KernelCompiler):
    library_class = _HelperLibrary
