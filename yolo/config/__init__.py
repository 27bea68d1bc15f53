"""The params, a module for each section, and the environment settings. Imports no torch."""
