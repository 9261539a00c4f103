"""Whether the stationary law of the fOU process at a few lags determines (ξ, σ, H).

`g`, `g_tilde`, `g_a` and their derivatives are the functions of §5.2. `max_step`, `fold` and
`twins` answer in double precision, `certify` proves its answer, and `plot_box` draws it.
"""

from .certificates import Certificate, certify
from .collisions import twins
from .lemma import g, g_a, g_a_prime, g_prime, g_tilde, g_tilde_prime
from .plots import plot_box
from .steps import fold, max_step

__all__ = [
    "Certificate",
    "certify",
    "fold",
    "g",
    "g_a",
    "g_a_prime",
    "g_prime",
    "g_tilde",
    "g_tilde_prime",
    "max_step",
    "plot_box",
    "twins",
]
