import pytest

from ovalis.parallel import map_threads


def test_results_keep_their_order_when_work_spreads_work():
    rows = map_threads(lambda i: map_threads(lambda j: i * j, range(9), 8), range(90), 80)
    assert rows == [[i * j for j in range(9)] for i in range(90)]


@pytest.mark.parametrize("bad", [0, 30])
def test_an_error_in_any_thread_is_raised(bad):
    with pytest.raises(ZeroDivisionError):
        map_threads(lambda k: 1 / (k - bad), range(40), 4)
