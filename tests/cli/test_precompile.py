import sys

import pytest
from numba.core.dispatcher import Dispatcher

from peakdriver.cli.commands import main


@pytest.mark.slow
def test_compile_reaches_every_cached_kernel_that_python_calls(capsys):
    main(["compile"])
    assert "Compiled" in capsys.readouterr().out
    uncompiled = {
        name
        for module_name, module in list(sys.modules.items())
        for name, value in vars(module).items()
        if module_name.startswith(("peakdriver.peaks.", "peakdriver.io.alignments."))
        and isinstance(value, Dispatcher)
        and value.stats.cache_path
        and not value.signatures
    }
    # These are called only by other kernels, whose cached code includes them.
    assert uncompiled <= {"_search_from", "_compute_max_molecules"}
