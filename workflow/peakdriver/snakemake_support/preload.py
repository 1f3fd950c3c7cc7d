"""The fork server imports this module, to load what nearly every job needs."""

import gc
from importlib import import_module

gc.disable()
for name in ("snakemake.iocontainers", "snakemake.logging", "peakdriver.peaks.calling"):
    import_module(name)
# numba would otherwise fill its registries in each job, on the first call of compiled code.
import_module("numba.core.registry").cpu_target.target_context.refresh()
# Forks then share these objects' memory, since no garbage collection writes to it.
gc.freeze()
gc.enable()
