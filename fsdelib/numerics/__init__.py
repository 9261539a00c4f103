"""Numerical algorithms that know nothing about models or data."""
