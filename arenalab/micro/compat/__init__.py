"""Micro's Python interface."""
