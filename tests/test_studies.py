import joblib
import pandas as pd
import pytest

import fsdelib as fsde

MODEL, PARAMS = fsde.SDE("-xi*y - y**3"), {"xi": 1, "sigma": 1, "hurst": 0.6}
PLANS = {
    "own": {},
    "linear": {"model": fsde.FOU()},
    "euler": {},
    "failing": {"method": "euler", "lags": 0},
}


def run_study(**options):
    return fsde.study(MODEL, PARAMS, 300, dt=0.1, replications=4, methods=PLANS, seed=1, **options)


@pytest.fixture(scope="module")
def serial():
    return run_study()


def test_failed_fit_is_recorded_without_losing_others(serial):
    failing = serial["method"] == "failing"
    assert serial.loc[failing, "failure"].str.contains("Too few lags").all()
    assert serial["estimate"].isna().equals(failing)
    assert serial.loc[~failing, "estimate"].is_unique  # every replication has its own seed


@pytest.mark.slow
def test_two_processes_give_same_table(serial):
    pd.testing.assert_frame_equal(run_study(n_jobs=2), serial, check_exact=True)


@pytest.mark.slow
def test_dask_cluster_gives_same_table(serial):
    distributed = pytest.importorskip("distributed")
    cluster = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", **cluster), joblib.parallel_config(backend="dask"):
        table = run_study(n_jobs=-1)
        used = distributed.get_client().run(
            lambda: "fsdelib.models.drift" in __import__("sys").modules
        )
    assert any(used.values())
    pd.testing.assert_frame_equal(table, serial, check_exact=True)


def test_intervals_contain_estimates(theta):
    table = fsde.study(fsde.FOU(), theta, 500, dt=0.1, replications=2, intervals=True)
    assert table["estimate"].between(table["lower"], table["upper"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": {"H": 0.7}}, "not 'H'"),
        ({"fixd": {"hurst": 0.7}}, "no option fixd"),
        ({"methods": {"a": {}, "b": {"method": "oracle", "lag": 2}}}, "not 'lag'"),
        ({"methods": {"a": {}, "b": {"trend": 7}}}, "trend must"),
        ({"methods": "oracle", "lags": 0}, "Every fit failed.*Too few lags"),
    ],
)
def test_invalid_options_raise(theta, options, message):
    with pytest.raises(ValueError, match=message):
        fsde.study(fsde.FOU(), theta, 100, dt=0.1, replications=2, **options)


def test_selection_is_off_unless_requested(theta):
    methods = {
        "plain": {"model": fsde.FOU()},
        "selected": {"model": fsde.FOU(), "model_selection": True},
    }
    table = fsde.study(fsde.FOU(window=1), theta, 20_000, dt=0.1, replications=1, methods=methods)
    errors = (table["estimate"] - table["truth"])[table["parameter"] == "hurst"].abs()
    assert errors.iloc[1] < 0.04 < 0.1 < errors.iloc[0]
