"""A few small real series. All come from statsmodels, which marks them as public domain."""

from importlib.resources import files
from typing import Literal

import pandas as pd

from fsdelib.validation import validate_choice

NAMES = ("nile", "nino12", "tbill")


def load(name: Literal["nile", "nino12", "tbill"]) -> pd.Series:
    """Load a series that ships with the package, indexed by date.

    Parameters
    ----------
    name : {"nino12", "nile", "tbill"}
        ``"nino12"``: sea surface temperature in the Niño 1+2 region, in °C, less each calendar
        month's mean; monthly, 1950–2010. From NOAA's National Weather Service (ERSST.V3B), through
        statsmodels' ``elnino``.

        ``"nile"``: the Nile's discharge at Aswan, in 10⁸ m³; yearly, 1871–1970. From Cobb (1978),
        Biometrika 65, 243–251, through statsmodels' ``nile``.

        ``"tbill"``: the US three-month Treasury bill rate, in percent; quarterly, 1959–2009. From
        the Federal Reserve Bank of St. Louis (FRED), compiled by Skipper Seabold for statsmodels'
        ``macrodata``.

    Returns
    -------
    Series
        The values as floats, indexed by the first day of each period.

    Examples
    --------
    >>> import fsdelib as fsde
    >>> fsde.datasets.load("nile").head(3).tolist()
    [1120.0, 1160.0, 963.0]
    """
    validate_choice("name", name, NAMES)
    with (files(__name__) / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file, index_col="date", parse_dates=True).iloc[:, 0].astype(float)
