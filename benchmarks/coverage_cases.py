"""The measured series of the coverage benchmark, each with its truth and its right model."""

from collections.abc import Callable
from dataclasses import dataclass, field

import measured_data as measured
import numpy as np
import pandas as pd
from reference import draw_fgn

import fsdelib as fsde

LENGTH = 1000
RATE = 0.1
NOISE = 0.5  # a variance of 0.25 of (σ dt^H)²
STEPS = np.arange(LENGTH)
DATES = pd.date_range("1940", periods=LENGTH, freq="MS")
VOLATILITY_SCALE = 0.2


@dataclass(frozen=True)
class Case:
    """A kind of data. `draw` maps a count and a generator to that many series."""

    name: str
    draw: Callable[[int, np.random.Generator], np.ndarray]
    truth: dict[str, float]
    stated: dict[str, object] = field(default_factory=dict)  # the arguments of the right model
    process: object = field(default_factory=fsde.FOU)
    target: str = "hurst"  # the parameter that the departure distorts
    has_dates: bool = False


def build_fou_case(name: str, hurst: float, is_averaged: bool = False, noise: float = 0.0) -> Case:
    """Return the case of an fOU process under one observation model."""
    return Case(
        f"{name}, H = {hurst}",
        lambda count, rng: measured.draw_observations(
            RATE, hurst, LENGTH, count, rng, is_averaged, noise
        ),
        {"xi": RATE, "sigma": 1, "hurst": hurst},
        {"model": fsde.FOU(noise=noise > 0, window=int(is_averaged))},
    )


def draw_ou(count: int, rng: np.random.Generator) -> np.ndarray:
    """Return point samples of the ordinary OU process."""
    return measured.filter_innovations(rng.standard_normal((count, 2 * LENGTH)), RATE, LENGTH)


def draw_fbm(count: int, rng: np.random.Generator, **observation: float) -> np.ndarray:
    """Return Brownian motion under one observation model."""
    return measured.draw_observations(0, 0.5, LENGTH, count, rng, **observation)


def draw_non_gaussian(draw_innovations: Callable) -> Callable:
    """Return the simulator of the OU recursion on other innovations."""
    return lambda count, rng: measured.filter_innovations(
        draw_innovations((count, 2 * LENGTH), rng), RATE, LENGTH
    )


OU = {"xi": RATE, "sigma": 1, "hurst": 0.5}
BROWNIAN = {"sigma": 1, "hurst": 0.5}
CLEAN_CASES = [build_fou_case("Point samples", hurst) for hurst in (0.15, 0.5, 0.75)]
MEASURED_CASES = [
    *(
        build_fou_case(name, hurst, is_averaged, noise)
        for name, is_averaged, noise in [
            ("Averaged", True, 0),
            ("Noisy", False, NOISE),
            ("Averaged and noisy", True, NOISE),
        ]
        for hurst in (0.15, 0.5, 0.75)
    ),
    Case(
        "Realized variance of 64 returns",
        lambda count, rng: measured.draw_log_realized_volatility(
            RATE, 0.15, LENGTH, count, rng, 2 * VOLATILITY_SCALE
        ),
        {"xi": RATE, "sigma": 2 * VOLATILITY_SCALE, "hurst": 0.15},
        {"model": fsde.FOU(noise=True, window=1)},
    ),
    Case(
        "OU rounded to one s.d. of its increments",
        lambda count, rng: draw_ou(count, rng).round(),
        OU,
        {"model": fsde.FOU(noise=True)},
    ),
    Case(
        "OU with an annual cycle",
        lambda count, rng: draw_ou(count, rng) + 2 * np.cos(2 * np.pi * STEPS / 12),
        OU,
        {"period": 12},
        has_dates=True,
    ),
    Case(
        "OU started 100 σ from its mean",
        lambda count, rng: draw_ou(count, rng) + 100 * np.exp(-RATE * STEPS),
        OU,
        {"stationary": False},
        target="xi",
    ),
    Case(
        "Brownian motion with blur",
        lambda count, rng: draw_fbm(count, rng, is_averaged=True),
        BROWNIAN,
        {"model": fsde.FBM(window=1)},
        fsde.FBM(),
    ),
    Case(
        "Brownian motion with localisation error",
        lambda count, rng: draw_fbm(count, rng, noise=0.7),
        BROWNIAN,
        {"model": fsde.FBM(noise=True)},
        fsde.FBM(),
    ),
    Case(
        "Brownian motion with a velocity",
        lambda count, rng: draw_fbm(count, rng) + 0.5 * STEPS,
        BROWNIAN,
        {"trend": 1},
        fsde.FBM(),
    ),
    Case(
        "fGn with a linear trend, H = 0.6",
        lambda count, rng: draw_fgn(LENGTH, 0.6, count, rng) + 2 * STEPS / LENGTH,
        {"sigma": 1, "hurst": 0.6},
        {"trend": 1},
        fsde.FGN(),
    ),
    Case(
        "OU with t₅ innovations",
        draw_non_gaussian(measured.draw_student_innovations),
        OU,
        target="sigma",
    ),
    Case(
        "OU with GARCH innovations",
        draw_non_gaussian(measured.draw_garch_innovations),
        OU,
        target="sigma",
    ),
]
