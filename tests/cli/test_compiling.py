import numba

from peakdriver.caches import COMPILATION_NOTICE
from peakdriver.cli.compiling import announce_compiling


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    double = numba.njit(lambda number: 2 * number)
    with announce_compiling():
        assert (double(1), double(1.5)) == (2, 3)
    assert capsys.readouterr().err == COMPILATION_NOTICE + "\n"
    with announce_compiling():
        double(2)
    assert capsys.readouterr().err == ""
