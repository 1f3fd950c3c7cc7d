"""The order in which a contrast's features are shown."""

import numpy as np
import pandas as pd


def rank_features(sites: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `sites` sorted by p, and then by the difference over Poisson noise."""
    difference = (np.sqrt(sites["treated"]) - np.sqrt(sites["reference"])).abs()
    return sites.iloc[np.lexsort((-difference, sites["p"].fillna(1)))]
