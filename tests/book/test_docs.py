"""The examples and commands in the README and on the book's front page work."""

import re
import shlex

import numpy as np
import pytest
from typer.testing import CliRunner

import reference_laws
from fsdelib import FOU, datasets
from fsdelib.cli import app
from tooling import BOOK_DIRECTORY, REPOSITORY

NINO12_PATH = REPOSITORY / "fsdelib/datasets/nino12.csv"


def read_page(path):
    return (REPOSITORY / path).read_text(encoding="utf-8")


def run_documented_command(page):
    """Run the page's first `fsdelib fit` command on nino12, and return its output."""
    command = re.search(r"^(?:uv run )?fsdelib (fit .*)", read_page(page), re.MULTILINE)[1]
    words = shlex.split(command, comments=True)
    arguments = [str(NINO12_PATH) if word.endswith(".csv") else word for word in words]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0, result.output
    return result.output


def read_number(output, label):
    return float(re.search(rf"^{label} +(-?[\d.]+)", output, re.MULTILINE)[1])


def compute_dense_log_likelihood(output, dt):
    """Evaluate the fOU density of nino12 at the printed estimates, by a dense Cholesky factor."""
    params = {name: read_number(output, name) for name in ("xi", "sigma", "hurst")}
    residuals = datasets.load("nino12").to_numpy() - read_number(output, "mean")
    model = FOU(window=int("window=1" in output.splitlines()[0]))
    return reference_laws.compute_loglik(model, params, dt * np.arange(732), residuals, dt)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "expected"), [("README.md", "proved"), ("book/index.md", "Log-likelihood")]
)
def test_python_examples_run(page, expected, capsys):
    namespace = {}
    for block in re.findall(r"```python\n(.*?)```", read_page(page), re.DOTALL):
        exec(block, namespace)
    assert expected in capsys.readouterr().out


@pytest.mark.parametrize(("page", "dt"), [("README.md", 1 / 12), ("book/index.md", 1)])
def test_fit_command_prints_the_log_likelihood_of_its_estimates(page, dt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output = run_documented_command(page)
    expected = compute_dense_log_likelihood(output, dt)
    assert read_number(output, "Log-likelihood") == pytest.approx(expected, abs=0.01)  # 2 decimals
    assert (tmp_path / "fit.png").exists() == ("--plot fit.png" in read_page(page))


def test_readme_links_lead_to_existing_files():
    links = re.findall(r'(?:\]\(|src=")(?!https:|#)([^)"#]+)', read_page("README.md"))
    assert links
    assert [link for link in links if not (REPOSITORY / link).exists()] == []


def test_documented_uv_commands_install_their_tools():
    # Plain `uv run` installs only the library's dependencies.
    pages = [*REPOSITORY.glob("*.md"), *BOOK_DIRECTORY.glob("*.md")]
    pattern = re.compile(r"^uv run (?:pytest|ruff|mypy|lint-imports|python book/).*", re.MULTILINE)
    commands = {page.name: pattern.findall(read_page(page)) for page in pages}
    assert {name: found for name, found in commands.items() if found} == {}


def test_contributing_recipes_recover_their_parameters():
    namespace = {"__name__": __name__}
    for block in re.findall(r"```python\n(.*?)```", read_page("CONTRIBUTING.md"), re.DOTALL)[:2]:
        exec(block, namespace)
    truths = {"model_result": namespace["truth"], "estimator_result": {"sigma": 1, "hurst": 0.3}}
    for variable, truth in truths.items():
        result = namespace[variable]
        for name, value in truth.items():
            assert result.params[name] == pytest.approx(value, abs=4 * result.std_err[name])
            assert result.std_err[name] < value / 4
