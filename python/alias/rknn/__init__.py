"""Stands in for the package of this name, on Knapper."""
