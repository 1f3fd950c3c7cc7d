# lazy_loader requires relative imports.
# ruff: noqa: TID252
from .api.cohorts import find_drivers as find_drivers
from .api.cohorts import load_reference as load_reference
from .api.cohorts import read_cohort as read_cohort
from .api.pools import pool_cohorts as pool_cohorts
from .errors import InputError as InputError
from .peaks.calling import call_peaks as call_peaks
from .studies.analysis import analyse_study as analyse_study
from .studies.comparing import compare_conditions as compare_conditions

__version__: str
