"""Log-likelihoods as functions of the parameters."""
