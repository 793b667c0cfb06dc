"""Numba's compiler pipeline, stopped before it optimises and makes machine code."""

from typing import Any

from numba.core import compiler, compiler_machinery, typed_passes

from hedgerow._engine.translation import mistakes


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "hedgerow_lowering"

    def run_pass(self, state: Any) -> bool:
        state.flags.no_compile = True
        super().run_pass(state)
        library, name = state.library, [0].copy  # Numba wants a unique built-in; it is not called
        library._optimize_final_module = lambda: None
        library._finalize_final_module = lambda: setattr(library, "_finalized", True)
        library.finalize()  # links in what it calls
        state["cr"] = state["cr"]._replace(cfunc=name)
        state.targetctx.insert_user_function(name, state["cr"].fndesc, [library])
        return True


class _Pipeline(compiler.CompilerBase):
    def compile_extra(self, function: Any) -> Any:
        try:
            result = super().compile_extra(function)
        except Exception as error:
            raise mistakes.located(error, function) from None
        mistakes.RETURNED[function] = result.signature.return_type
        return result

    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, description)
            for step, description in manager.passes
        ]
        manager.finalize()
        return [manager]


OPTIONS = {
    "pipeline_class": _Pipeline,
    "fastmath": {"reassoc", "contract"},  # Sums vectorise; more would also delete the NaN tests.
    "error_model": "numpy",
    "_nrt": False,  # Nothing is reference-counted, and nothing can be allocated.
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
