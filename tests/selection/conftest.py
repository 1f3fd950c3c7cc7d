from functools import cache

import numpy as np
import pytest
from selection_studies import analyse, load_real_world, read_real_cohort, simulate_world

from peakdriver.io.genes import read_gene_covariates
from peakdriver.simulate.tumours import draw_passengers, draw_tumours


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    return simulate_world(tmp_path_factory.mktemp("world"))


@pytest.fixture(scope="session")
def neutral(world):
    """400 tumours and their passengers."""
    rng = np.random.default_rng(1)
    tumours = draw_tumours(400, burden=60, rng=rng)
    return tumours, draw_passengers(world.genome, tumours, rng=rng)


@pytest.fixture(scope="session")
def human(real_data, tmp_path_factory):
    return load_real_world(real_data, tmp_path_factory.mktemp("human"))


@pytest.fixture(scope="session")
def real_analysis(human, real_data):
    table = read_gene_covariates(real_data / "reference" / "gene_covariates.tsv")
    read = cache(lambda name: read_real_cohort(human, real_data, name))

    @cache
    def analysis(name, covariates=False):
        return analyse(human, read(name), gene_covariates=table if covariates else None)

    return analysis
