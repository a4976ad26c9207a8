"""Compiling a kernel only as far as the loops that call it need.

numba optimises each function, with all that it calls, and makes machine code for it. A loop links
its callees and does both again, so for nested kernels the earlier rounds are half of the wait.
"""

from numba.core.base import BaseContext
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkOnlyLibrary(JITCodeLibrary):
    """Offers its functions for linking, and gives the execution engine only its variables."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_specific(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # it keeps a copy
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_specific()


class LinkOnlyCompiler(Compiler):
    """numba's compiler, for functions that are never called from Python."""

    def __init__(self, typing: object, target: BaseContext, library: None, *rest: object) -> None:
        super().__init__(typing, target, _LinkOnlyLibrary(target.codegen(), "kernel"), *rest)
