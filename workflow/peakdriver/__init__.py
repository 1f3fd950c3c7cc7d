"""Peaks from ChIP-seq, CUT&RUN and ATAC reads, and tests for selection in tumours.

`call_peaks` calls a sample's peaks, and `compare_conditions` finds those that change.
`load_reference`, `read_cohort` and `find_drivers` test a cohort's genes, and `pool_cohorts` those
of several cohorts. Each is imported on first use; `__init__.pyi` lists them.
"""

import lazy_loader

from peakdriver.caches import configure_numba_cache

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

configure_numba_cache()
