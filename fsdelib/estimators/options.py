"""From the options of `fit` to the model that they state and the terms that they leave open."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import singledispatchmethod
from typing import Literal, get_args

from fsdelib.estimators.model_selection import OptionalTerms
from fsdelib.models.base import Model
from fsdelib.models.gaussian import HARMONIC_NAME, GaussianModel
from fsdelib.models.mean_model import TREND_NAMES, count_harmonics
from fsdelib.problem import UserBounds, validate_constraints
from fsdelib.validation import validate_choice, validate_number

Method = Literal["likelihood", "oracle", "euler"]
METHODS = get_args(Method)
MIN_PERIOD = 2
MAX_REGRESSOR_COUNT = 100


@dataclass(frozen=True)
class FitOptions:
    """The options of `fit`, which documents them. They are validated before any data are read."""

    model: Model
    method: Method = "likelihood"
    fixed: Mapping[str, float] = field(default_factory=dict)
    bounds: UserBounds = field(default_factory=dict)
    trend: int | None = None
    period: float | None = None
    regressor_names: tuple[str, ...] = ()
    stationary: bool | None = None
    model_selection: bool = True

    def __post_init__(self) -> None:
        validate_choice("method", self.method, METHODS)
        if not isinstance(self.model, Model):
            raise ValueError(
                f"model must be FOU(), FBM(), FGN() or SDE(drift), not {self.model!r}."
            )
        validate_choice("trend", self.trend, [None, 0, 1, 2])
        validate_choice("stationary", self.stationary, [None, True, False])
        validate_choice("model_selection", self.model_selection, [True, False])
        if self.period not in (None, 0) and validate_number("period", self.period) < MIN_PERIOD:
            raise ValueError(f"period must be 0, or at least 2 steps, not {self.period!r}.")
        validate_constraints(self.build_stated_model(), self.fixed, self.bounds)

    def build_stated_model(self) -> Model:
        """Return the model with the terms that the user stated as present."""
        return self._add_stated_terms(self.model)

    def list_optional_terms(
        self, on_grid: bool, calendar_periods: Sequence[float]
    ) -> OptionalTerms:
        """Return the terms that a Gaussian model's selection may add."""
        model = self.build_stated_model()
        assert isinstance(model, GaussianModel)
        stated_periods = (model.mean_model.period,) if model.mean_model.harmonic_count else ()
        if not self.model_selection:
            return OptionalTerms(periods=stated_periods)
        return OptionalTerms(
            noise=model.noise is None,
            window=model.window is None and on_grid,
            trend=self.trend is None and not model.mean_model.trend_degree,
            free_start=self.stationary is None and model.has_level,
            periods=stated_periods or (tuple(calendar_periods) if self.period is None else ()),
        )

    @singledispatchmethod
    def _add_stated_terms(self, model: Model) -> Model:
        if self.trend or self.period or self.regressor_names:
            raise ValueError(
                f"{model} takes no trend, period or exog: they apply to FOU, FBM and FGN. "
                "Subtract those terms from the series first."
            )
        return model

    @_add_stated_terms.register
    def _add_gaussian_terms(self, model: GaussianModel) -> Model:
        constrained_names = [*self.fixed, *self.bounds]
        model = model.include_terms(constrained_names)
        if self.trend is not None:
            model = model.replace_mean(trend_degree=int(self.trend))
        if self.period is not None:
            named = [
                int(n[3]) for n in constrained_names if n[:3] in ("cos", "sin") and n[3:].isdigit()
            ]
            count = min(max([1, *named]), count_harmonics(self.period))
            model = model.replace_mean(period=float(self.period), harmonic_count=count)
        if self.stationary is not None:
            model = model.replace_mean(has_free_start=model.has_level and not self.stationary)
        model = self._add_regressors(model)
        if self.method != "likelihood" and (terms := model.mean_model.descriptions):
            raise ValueError(
                f"method={self.method!r} takes no {' and no '.join(terms)}. Use the likelihood."
            )
        if self.method == "euler" and model.window:
            raise ValueError("method='euler' takes no window. Use 'likelihood' or 'oracle'.")
        return model

    def _add_regressors(self, model: GaussianModel) -> GaussianModel:
        if len(self.regressor_names) > MAX_REGRESSOR_COUNT:
            raise ValueError(f"exog may have {MAX_REGRESSOR_COUNT} columns at most.")
        reserved = {"xi", "sigma", "hurst", "mean", "noise", *TREND_NAMES}
        for name in self.regressor_names:
            if name in reserved or HARMONIC_NAME.fullmatch(name):
                raise ValueError(f"The regressor's name {name!r} is in use. Rename that column.")
            reserved.add(name)
        return model.replace_mean(regressor_names=self.regressor_names)
