"""Processes, observation models and mean models, and their simulation."""
