"""The explorer, opened from disk in Chromium, against `max_step`, `twins` and the command."""

import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect

from fsdelib.covariance import correlation
from fsdelib.identifiability import certify, max_step, twins

pytestmark = pytest.mark.slow

NUMBER = r"\d+(?:\.\d+)?(?:e[+-]\d+)?"
TOLERANCE = 0.01  # 0.5% from interpolation, and up to 0.5% from rounding to three digits


@pytest.fixture
def explorer(html_directory, browser):
    """The page on a phone with no network. A script error or a failed request fails the test."""
    errors = []
    page = browser.new_page(offline=True, viewport={"width": 390, "height": 800})
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("requestfailed", lambda request: errors.append(request.url))
    page.goto((html_directory / "book/explorer.html").as_uri())
    expect(page.locator("#explorer-plot .box")).to_be_visible()
    yield page
    page.close()
    assert not errors


def set_values(page, **values):
    page.evaluate(
        """values => {
            for (const [name, value] of Object.entries(values)) {
                const input = document.getElementById(`explorer-${name}`);
                input.value = value;
                input.dispatchEvent(new Event("input", { bubbles: true }));
            }
        }""",
        values,
    )


def get_text(page, name):
    return page.locator(f"#explorer-{name}").text_content().strip()


def get_numbers(page, name):
    return [float(text) for text in re.findall(NUMBER, get_text(page, name))]


def test_largest_safe_step_matches_max_step(explorer):
    rng = np.random.default_rng(0)
    # The fold is discontinuous between H = 0.236 and 0.237.
    for max_hurst in [0.02, 0.2357, 0.2383, 0.99, *rng.uniform(0.02, 0.99, 8)]:
        xi = np.sort(10 ** rng.uniform(-2, 2, 2))
        hurst = (rng.uniform(0.01, max_hurst), max_hurst)
        set_values(explorer, minXi=xi[0], maxXi=xi[1], minHurst=hurst[0], maxHurst=hurst[1])
        expected = max_step({"xi": xi, "sigma": (0.1, 2), "hurst": hurst})
        assert get_numbers(explorer, "box-result") == [pytest.approx(expected, rel=TOLERANCE)]


def test_twin_matches_twins(explorer):
    rng = np.random.default_rng(1)
    for _ in range(40):
        h = 10 ** rng.uniform(-3, 1)
        u = 10 ** rng.uniform(-4, 2)
        point = {"xi": u / h, "sigma": 10 ** rng.uniform(-1, 1), "hurst": rng.uniform(0.01, 0.99)}
        set_values(explorer, h=h, **point)
        if "does not cover" in get_text(explorer, "twin-result"):
            assert correlation(u, point["hurst"]) < 0.2, point
        else:
            (expected,) = twins(point, h)
            actual = get_numbers(explorer, "twin-result")
            assert actual == pytest.approx(list(expected.values()), rel=TOLERANCE, abs=0), point


@pytest.mark.parametrize(
    ("xi", "hurst", "verdict", "status"),
    [
        ((0.5, 3), (0.1, 0.8), "lies below the fold", "proved"),
        ((0.5, 3.5), (0.1, 0.8), "fold crosses the box", "refuted"),
        ((8, 15), (0.6, 0.8), "lies beyond the fold", "proved"),
    ],
)
def test_verdict_agrees_with_certify(explorer, xi, hurst, verdict, status):
    set_values(explorer, minXi=xi[0], maxXi=xi[1], minHurst=hurst[0], maxHurst=hurst[1])
    assert verdict in get_text(explorer, "box-result")
    assert certify({"xi": xi, "sigma": (0.1, 2), "hurst": hurst}, 0.1).status == status


def test_displayed_command_runs_on_typed_box(explorer):
    explorer.get_by_role("spinbutton", name="Max ξ").fill("8")
    program, *arguments = shlex.split(get_text(explorer, "box-command pre"))
    assert program == "fsdelib"
    assert "0.5:8" in arguments
    command = [sys.executable, "-c", "from fsdelib.cli import main; main()", *arguments]
    assert subprocess.run(command, capture_output=True, text=True).stdout.startswith("No")


def test_keyboard_reaches_and_moves_every_slider(explorer):
    sliders = explorer.locator("#explorer").get_by_role("slider").all()
    assert len(sliders) == 8
    sliders[0].focus()
    for slider in sliders:
        expect(slider).to_be_focused()
        previous_value = float(slider.get_attribute("aria-valuetext"))
        explorer.keyboard.press("ArrowRight")
        explorer.keyboard.press("Tab")
        assert float(explorer.locator("input:focus").input_value()) > previous_value
        explorer.keyboard.press("Tab")


def test_click_selects_point(explorer):
    explorer.locator("#explorer-plot .box").click()
    # The center of the default box, on a logarithmic ξ axis.
    assert float(explorer.input_value("#explorer-xi")) == pytest.approx(1.5**0.5, rel=0.05)
    assert float(explorer.input_value("#explorer-hurst")) == pytest.approx(0.45, abs=0.02)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("h", "", "Step h must be a number"),
        ("maxHurst", 1, "Max H must be a number from 0.01 to 0.99"),
        ("maxXi", 0.5, "Max ξ must be greater than Min ξ"),
    ],
)
def test_invalid_value_is_reported(explorer, name, value, message):
    set_values(explorer, **{name: value})
    assert message in get_text(explorer, "box-result")
    expect(explorer.locator("[aria-invalid=true]")).to_have_id(f"explorer-{name}")


def test_plot_fits_phone_and_follows_theme(explorer):
    assert explorer.evaluate("document.documentElement.scrollWidth") <= 390
    for selector in ("text", ".fold", ".box"):
        element = explorer.locator(f"#explorer-plot {selector}").first
        colors = set()
        for theme in ("light", "dark"):
            explorer.evaluate("theme => document.documentElement.dataset.theme = theme", theme)
            colors.add(element.evaluate("element => getComputedStyle(element).fill"))
        assert len(colors) == 2
