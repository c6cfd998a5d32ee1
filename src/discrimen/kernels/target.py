"""The vector registers of the processor that Numba compiles for."""

from typing import NamedTuple

from llvmlite import binding
from numba import config
from numba.core.codegen import get_host_cpu_features, initialize_llvm

_PROBE = """
define void @double(<8 x double>* %at) {
    %x = load <8 x double>, <8 x double>* %at
    %y = fadd <8 x double> %x, %x
    store <8 x double> %y, <8 x double>* %at
    ret void
}
"""


class Geometry(NamedTuple):
    """How many float64 fit one register, and how many registers make a strip.

    The product loop holds four strips of sums, one of operands and one factor, so a strip takes at most
    a fifth of the registers: 32 for AVX-512 and NEON, 16 for AVX2 and SSE. AVX-512 takes three: eight sums
    barely keep two multipliers busy, and strips of 32 values leave too many lanes empty on narrow tables.
    """

    lanes: int
    registers: int


def find_geometry(cpu_name: str, cpu_features: str) -> Geometry:
    """Ask LLVM which registers it would use: a name implies features that the list need not spell out."""
    initialize_llvm()
    target = binding.Target.from_triple(binding.get_process_triple())
    machine = target.create_target_machine(cpu=cpu_name, features=cpu_features)
    assembly = machine.emit_assembly(binding.parse_assembly(_PROBE))
    x86 = {"zmm": Geometry(8, 3), "ymm": Geometry(4, 3), "xmm": Geometry(2, 2)}
    return next((geometry for register, geometry in x86.items() if register in assembly), Geometry(2, 4))


CPU_NAME: str = binding.get_host_cpu_name() if config.CPU_NAME is None else config.CPU_NAME
CPU_FEATURES: str = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
GEOMETRY = find_geometry(CPU_NAME, CPU_FEATURES)
