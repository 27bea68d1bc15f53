"""Plots and the HTML report. Imports no torch."""
