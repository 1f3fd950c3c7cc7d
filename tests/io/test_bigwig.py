import numpy as np
import pybigtools
import pytest

from peakdriver.io.bigwig import write_bigwig
from peakdriver.io.contigs import Contigs, to_locus


@pytest.mark.parametrize(("contigs", "intervals"), [(1, 1), (3, 30_000), (70_000, 1)])
@pytest.mark.slow
def test_another_library_reads_back_every_interval(tmp_path, contigs, intervals):
    rng = np.random.default_rng(1)
    edges = np.cumsum(rng.integers(1, 90, (contigs, 2 * intervals)), axis=1)
    values = rng.integers(1, 50, (contigs, intervals))
    loci, names = to_locus(np.arange(contigs)[:, None], edges), [f"s{i}" for i in range(contigs)]
    columns = loci[:, ::2].ravel(), loci[:, 1::2].ravel(), values.ravel()
    chunks = zip(*(np.array_split(column, min(4, len(column))) for column in columns), strict=True)
    write_bigwig(chunks, Contigs(names, np.zeros(contigs, np.int64)), tmp_path / "a.bw")

    track, bases = pybigtools.open(str(tmp_path / "a.bw")), edges[:, 1::2] - edges[:, ::2]
    assert track.chroms() == dict(zip(names, edges[:, -1], strict=True))
    assert track.info()["summary"]["sum"] == pytest.approx((bases * values).sum())
    for i in {0, contigs // 2, contigs - 1}:
        expected = zip(edges[i, ::2], edges[i, 1::2], values[i], strict=True)
        assert list(track.records(names[i])) == list(expected)
        zoomed = [summary["sum"] for *_, summary in track.zoom_records(16384, names[i])]
        assert sum(zoomed) == pytest.approx((bases[i] * values[i]).sum())
