"""Numba's compiler pipeline, tuned for short loops over experts inside one big function."""

from typing import Any

from llvmlite import ir as llvm
from numba.core import compiler, compiler_machinery, ir, lowering, typed_passes

# "reassoc" and "contract" vectorise sums; full fastmath would also delete the NaN tests.
# Without the runtime (_nrt) nothing is reference-counted, and nothing can be allocated.
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "_nrt": False}


class _Lower(lowering.Lower):
    def pre_lower(self) -> None:
        super().pre_lower()
        self._hints: dict[int, llvm.MDValue] = {}

    def lower_inst(self, inst: ir.Inst) -> None:
        super().lower_inst(inst)
        if isinstance(inst, ir.Jump) and (hint := self._loop_hint(inst.target)):
            self.builder.block.terminator.set_metadata("llvm.loop", hint)

    def _loop_hint(self, header: int) -> llvm.MDValue | None:
        """Ask for one vector per pass, if the current block closes a `for` loop at `header`.

        LLVM's default of four leaves a loop over ten experts to its scalar remainder.
        """
        is_for_loop = any(self.blocks[header].find_exprs("iternext"))
        if not (is_for_loop and self.blkmap[header].is_terminated):
            return None
        if header not in self._hints:
            module = self.module
            one = module.add_metadata(["llvm.loop.interleave.count", llvm.IntType(32)(1)])
            plain = module.add_metadata(["llvm.loop.unroll.runtime.disable"])
            hint = llvm.MDValue(module, [], name=str(len(module.metadata)))
            hint.operands = (hint, one, plain)
            self._hints[header] = hint
        return self._hints[header]


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "hedgerow_lowering"
    lowering_class = _Lower

    def run_pass(self, state: Any) -> bool:
        if not state.flags.forceinline:
            return super().run_pass(state)
        # Only the kernel that inlines this function needs optimising and machine code. Doing both
        # at every level of nesting is slow.
        state.flags.no_compile = True
        super().run_pass(state)
        library, name = state.library, [0].copy  # Numba wants a unique built-in; it is not called
        library._optimize_final_module = lambda: None
        library._finalize_final_module = lambda: setattr(library, "_finalized", True)
        state["cr"] = state["cr"]._replace(cfunc=name)
        state.targetctx.insert_user_function(name, state["cr"].fndesc, [library])
        return True


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, description)
            for step, description in manager.passes
        ]
        manager.finalize()
        return [manager]


_OPTIONS |= {"pipeline_class": _Pipeline, "no_cfunc_wrapper": True}
KERNEL_OPTIONS = _OPTIONS | {"nogil": True}
INLINE_OPTIONS = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
