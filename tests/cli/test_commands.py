import io
import json
import shlex
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import fsdelib as fsde
from fsdelib.cli import app

PARAMS = {"xi": 2, "sigma": 0.5, "hurst": 0.7}
SIMULATE = "simulate --param xi=2 --param sigma=0.5 --param hurst=0.7 --dt 1/12 --seed 1"


def run_command(command, stdin=None):
    return CliRunner().invoke(app, shlex.split(command), stdin, catch_exceptions=False)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nino.csv").write_bytes((files("fsdelib.datasets") / "nino12.csv").read_bytes())
    return tmp_path


def test_help_loads_no_numerical_library():
    script = (
        "import sys; from fsdelib.cli import app; app(['fit', '--help'], standalone_mode=False);"
        "assert not {'numpy', 'pandas', 'sympy'} & set(sys.modules)"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert b"--column" in process.stdout


def test_fit_summary_states_step():
    result = run_command("fit nino.csv --dt 1/12")
    assert (result.exit_code, result.stderr) == (0, "")
    assert "step 0.08333, one row per calendar month" in result.stdout


def test_fit_reads_simulate_output_with_its_step():
    output = json.loads(run_command("fit - --json", run_command(SIMULATE).stdout).stdout)
    expected = fsde.fit(fsde.simulate(fsde.FOU(), PARAMS, 1000, dt=1 / 12, seed=1), dt=1 / 12)
    assert output["params"] == pytest.approx(expected.params.to_dict(), rel=1e-6)
    assert output["n"] == 1000 and {"std_err", "conf_int", "loglik", "warnings"} <= set(output)


@pytest.mark.slow
def test_two_dimensions_need_no_columns():
    drift = "--drift -a*y1 --drift -a*y2"
    noise = "--param sigma11=1 --param sigma21=0 --param sigma22=1 --param hurst=0.5"
    assert (
        run_command(f"simulate {drift} {noise} --param a=1 --dt 0.1 --seed 1 -o p.csv").exit_code
        == 0
    )
    output = json.loads(
        run_command(f"fit p.csv {drift} {noise.replace('param', 'fix')} --json").stdout
    )
    assert output["params"]["a"] == pytest.approx(1, abs=0.4)  # four standard errors


def test_fit_applies_fix_bounds_and_model():
    output = json.loads(run_command("fit nino.csv --fix hurst=1/2 --bounds xi=1:2 --json").stdout)
    assert output["params"]["hurst"] == 0.5 and output["params"]["xi"] == pytest.approx(1)
    assert output["warnings"]
    output = json.loads(run_command("fit nino.csv --model fbm --json").stdout)
    assert set(output["params"]) == {"sigma", "hurst"}


@pytest.mark.slow
def test_plot_accepts_markup_in_column_name(working_directory):
    text = (working_directory / "nino.csv").read_text().replace("anomaly", r"$\bad{ [/x]$")
    assert run_command("fit - --plot fit.png", text).exit_code == 0
    assert (working_directory / "fit.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit absent.csv", "absent.csv"),
        ("fit .", "directory"),
        ("fit nino.csv --column [/bold]", "'[/bold]'"),
        ("fit nino.csv --log", "Line 2"),
        ("fit nino.csv --dt 1/0", "--dt"),
        ("fit nino.csv --dt -1", "positive"),
        ("fit nino.csv --fix hurst", "NAME=VALUE"),
        ("fit nino.csv --fix xi=1 --fix xi=2", "twice"),
        ("fit nino.csv --fix h=1", "'h'"),
        ("fit nino.csv --bounds xi=1", "range"),
        ("fit nino.csv --model ou", "fou-noise"),
        ("fit nino.csv --method best", "likelihood"),
        ("fit nino.csv --model fou --drift -y", "not both"),
        ("fit nino.csv --drift -2y", "character 3"),
        ("fit nino.csv --plot ./nino.csv", "overwrite"),
        ("fit nino.csv --plot a.txt", ".png"),
        ("fit nino.csv --plot absent/a.png", "no directory"),
        ("fit nino.csv --colum x", "--column"),
        ("simulate --param xi=1", "hurst"),
        ("fit nino.csv --model fgn --noise", "--noise applies only to"),
        ("fit nino.csv --drift -y --window 1", "not to --drift"),
        ("fit nino.csv --model fou-noise --no-noise", "contradicts"),
        ("fit nino.csv --track date --exog anomaly", "--track"),
        ("fit nino.csv --column anomaly --exog 2", "both the series and a regressor"),
        ("simulate -n many", "-n"),
        ("simulate -o path.csv.zip", "path.csv.gz"),
        ("simulate -o absent/path.csv", "no directory"),
        ("plan --param xi=1", "--half-width"),
        ("identify --lags 1.5", "1,2,6"),
        ("--version", "No such option"),
        ("estimate", "No such command"),
        ("identify --xi 1:2", "--sigma"),
        ("identify --xi 2:1 --sigma 1 --hurst 0.5", "reversed"),
    ],
)
def test_errors_are_one_line(command, cause):
    result = run_command(command)
    assert result.exit_code != 0 and result.stdout == ""
    assert result.stderr.count("\n") == 1 and cause in result.stderr


@pytest.mark.slow
def test_identify_proves_or_refutes_box(working_directory):
    result = run_command("identify --xi 2 --sigma 0.1:2 --hurst 0.5:0.9 --dt 0.1 --plot box.svg")
    assert result.stdout.startswith("Yes") and (working_directory / "box.svg").exists()
    result = run_command("identify --xi 0.5:8 --sigma 0.1:2 --hurst 0.1:0.9 --dt 0.1")
    assert result.stdout.startswith("No") and result.stdout.count("hurst = ") == 2


def test_identify_lists_twins_of_point():
    (twin,) = fsde.identifiability.twins(PARAMS, 0.1)
    result = run_command("identify --xi 2 --sigma 0.5 --hurst 0.7 --dt 0.1")
    assert result.stdout.startswith("No") and f"xi = {twin['xi']:.6g}" in result.stdout


@pytest.mark.slow
def test_identify_checks_drift_locally(working_directory):
    point = {"a": 1, "b": 1, "sigma": 1, "hurst": 0.7}
    expected = fsde.local_identifiability(fsde.SDE("-(a+b)*y"), point, dt=0.1, fixed=("hurst",))
    options = "--param a=1 --param b=1 --sigma 1 --fix hurst=0.7 --dt 0.1 --plot local.png"
    assert run_command(f"identify --drift -(a+b)*y {options}").stdout == f"{expected}\n"
    assert (working_directory / "local.png").exists()


@pytest.mark.parametrize("lags", ["3", "1,2,3"])
def test_identify_omits_step_limit_for_other_lags(lags):
    command = "identify --xi 2 --sigma 0.1:2 --hurst 0.5:0.9 --dt 0.1 --timeout 600"
    output = run_command(f"{command} --lags {lags}").stdout
    assert output.startswith("Yes, at step 0.1 with lags 1, 2, 3;")
    assert "every step" not in output
    assert "every step" in run_command(command).stdout


@pytest.mark.parametrize(
    ("suffix", "signature"),
    [
        ("", b"time,y"),
        (".gz", b"\x1f\x8b"),
        (".bz2", b"BZh"),
        (".xz", b"\xfd7z"),
        (".zst", b"(\xb5"),
    ],
)
def test_simulate_output_round_trips_exactly(suffix, signature, working_directory, monkeypatch):
    monkeypatch.setattr("fsdelib.cli.simulate.CHUNK_ROWS", 300)
    path = working_directory / f"path.csv{suffix}"
    assert run_command(f"{SIMULATE} -o {path.name}").exit_code == 0
    assert path.read_bytes().startswith(signature)
    series = fsde.read_series(path)
    assert list(series) == list(fsde.simulate(fsde.FOU(), PARAMS, 1000, dt=1 / 12, seed=1))
    assert list(series.index) == pytest.approx([k / 12 for k in range(1000)], rel=1e-14)


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        (
            "--no-model-selection --window 1/2 --noise --trend 2",
            {"model": fsde.FOU(window=0.5, noise=True), "trend": 2, "model_selection": False},
        ),
        (
            "--window 0 --no-noise --trend 0 --period 43.5 --no-stationary",
            {
                "model": fsde.FOU(window=0, noise=False),
                "trend": 0,
                "period": 43.5,
                "stationary": False,
            },
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::fsdelib.FitWarning")
def test_measurement_options_match_library_call(options, arguments):
    output = json.loads(run_command(f"fit nino.csv --json {options}").stdout)
    expected = fsde.fit(fsde.datasets.load("nino12"), **arguments)
    assert output["params"] == pytest.approx(expected.params.to_dict(), rel=1e-6)


def test_exog_stays_aligned_and_is_not_logged():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"frame": range(200), "rain": rng.normal(size=200)})
    table["level"] = np.exp(2 * table.rain + 0.1 * rng.normal(size=200))
    text = table.sample(frac=1, random_state=0).to_csv(index=False)
    output = json.loads(run_command("fit - --model fgn --log --exog rain --json", text).stdout)
    assert output["params"]["rain"] == pytest.approx(2, abs=0.03)  # 4 standard errors of 0.1/√200


def test_track_option_fits_fbm_to_all_tracks():
    paths = np.random.default_rng(0).normal(size=(30, 8, 2)).cumsum(axis=1)
    index = pd.MultiIndex.from_product([range(30), range(8)], names=["bead", "frame"])
    text = pd.DataFrame(paths.reshape(-1, 2), index, ["x", "y"]).to_csv()
    output = json.loads(run_command("fit - --track bead --dt 1/24 --json", text).stdout)
    expected = fsde.fit_tracks(list(paths), dt=1 / 24, model=fsde.FBM())
    assert output["params"] == pytest.approx(expected.params.to_dict(), rel=1e-6)


def test_simulate_applies_window_and_noise():
    params = {"sigma": 1, "hurst": 0.3, "noise": 0.2}
    options = " ".join(f"--param {name}={value}" for name, value in params.items())
    run_command(f"simulate --model fbm --window 1 --noise {options} -n 50 --seed 1 -o path.csv")
    expected = fsde.simulate(fsde.FBM(window=1, noise=True), params, 50, dt=1, seed=1)
    assert list(fsde.read_series("path.csv")) == list(expected)


def test_plan_prints_library_table():
    result = run_command(
        "plan --window 1 --param xi=2 --param hurst=0.7 --fix sigma=0.5 --dt 1/4 --dt 1 "
        "--half-width hurst=0.02 --level 0.9"
    )
    expected = fsde.plan_experiment(
        fsde.FOU(window=1),
        PARAMS,
        dt=[0.25, 1],
        half_width={"hurst": 0.02},
        level=0.9,
        fixed={"sigma": 0.5},
    )
    assert (result.exit_code, result.stderr) == (0, "")
    actual = pd.read_csv(io.StringIO(result.stdout), sep=r"\s+", index_col="dt")
    assert list(actual["n"]) == list(expected["n"])
    # The table is printed with four significant digits.
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=5e-4)
