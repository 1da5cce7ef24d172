"""Renders traces and episodes for the app, a notebook or a file."""
