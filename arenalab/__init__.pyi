from . import charts, limits
from .analysis.compare.comparison import compare
from .analysis.compare.real import compare_with_real
from .analysis.compare.runtimes import compare_runtimes
from .analysis.explain.why import why
from .analysis.plans.costs import costs
from .analysis.quantization.errors import compare_quantized
from .analysis.record.input_file import InputFile
from .analysis.record.outputs import top_outputs
from .analysis.record.prompt import Prompt
from .analysis.record.recording import record
from .analysis.sanitizer.check import check
from .api.generate import generate
from .api.planning import plan, verdict
from .api.quantize import quantize
from .builder.graph import Graph
from .common.errors import ArenalabError
from .course.digits.images import digit
from .course.digits.pad import digit_pad
from .course.downloads import download
from .course.examples import example
from .course.lessons import exercise
from .course.progress import progress
from .editing.cutting import cut_down
from .editing.source import to_python
from .firmware.diagnosis import diagnose
from .firmware.source import to_firmware
from .graph.in_place import InPlace
from .graph.loading import load
from .lite.compat.compiled import CompiledModel, TensorBuffer
from .lite.compat.delegates import load_delegate
from .lite.compat.interpreter import Interpreter, OpResolverType
from .micro.compat.interpreter import InterpreterConfig, MicroInterpreter
from .micro.kernel_runner import KernelRunner
from .micro.targets.catalog import target
from .micro.targets.target import Target
from .optimizer.optimize import optimize
from .optimizer.strips.region import Region
from .optimizer.strips.rewrite import in_strips
from .runtime.registry import kernel
from .views.editor import edit
from .views.page import to_html
from .views.stepper import step
from .views.svg import to_svg

__all__ = [
    "ArenalabError",
    "CompiledModel",
    "Graph",
    "InPlace",
    "InputFile",
    "Interpreter",
    "InterpreterConfig",
    "KernelRunner",
    "MicroInterpreter",
    "OpResolverType",
    "Prompt",
    "Region",
    "Target",
    "TensorBuffer",
    "charts",
    "check",
    "compare",
    "compare_quantized",
    "compare_runtimes",
    "compare_with_real",
    "costs",
    "cut_down",
    "diagnose",
    "digit",
    "digit_pad",
    "download",
    "edit",
    "example",
    "exercise",
    "generate",
    "in_strips",
    "kernel",
    "limits",
    "load",
    "load_delegate",
    "optimize",
    "plan",
    "progress",
    "quantize",
    "record",
    "step",
    "target",
    "to_firmware",
    "to_html",
    "to_python",
    "to_svg",
    "top_outputs",
    "verdict",
    "why",
]
