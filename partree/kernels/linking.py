"""Compile a helper only as far as LLVM's IR, to be linked into the kernels that call it.

numba would also optimise each helper and make machine code of it, with all the helpers below it.
Nothing ever runs that code, and making it took most of the time of a first run.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class HelperCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _UnfinishedLibrary(self.state.targetctx.codegen(), function.__name__)
        return super().compile_extra(function)


class _UnfinishedLibrary(JITCodeLibrary):  # type: ignore[misc]
    @property
    def codegen(self) -> "_UnfinishedLibrary":
        """numba asks for this only to call `set_env`, which needs machine code."""
        return self

    def set_env(self, name: str, environment: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
