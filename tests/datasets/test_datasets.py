import numpy as np
import pytest
from statsmodels.datasets import elnino, macrodata, nile

from fsdelib import datasets
from fsdelib.data.observations import prepare_observations


def test_series_match_statsmodels():
    months = elnino.load_pandas().data.iloc[:, 1:].to_numpy()
    anomalies = (months - months.mean(axis=0)).ravel()
    np.testing.assert_allclose(datasets.load("nino12"), anomalies, atol=1e-10)
    np.testing.assert_array_equal(datasets.load("nile"), nile.load_pandas().data.volume)
    np.testing.assert_array_equal(datasets.load("tbill"), macrodata.load_pandas().data.tbilrate)


@pytest.mark.parametrize(
    ("name", "first", "last", "period"),
    [
        ("nino12", "1950-01", "2010-12", "month"),
        ("nile", "1871-01", "1970-01", "year"),
        ("tbill", "1959-01", "2009-07", "quarter"),
    ],
)
def test_dates_cover_documented_range(name, first, last, period):
    series = datasets.load(name)
    assert list(series.index[[0, -1]].strftime("%Y-%m")) == [first, last]
    assert prepare_observations(series).sampling == f"step 1, one row per calendar {period}"


def test_unknown_name_error_lists_choices():
    with pytest.raises(ValueError, match="'nile', 'nino12', 'tbill'"):
        datasets.load("nino34")
