"""Tools for checking the paper's results: coupled paths, stationary laws, rates and bounds."""

from fsdelib.theory import coupling, efficiency, laws, rates

__all__ = ["coupling", "efficiency", "laws", "rates"]
