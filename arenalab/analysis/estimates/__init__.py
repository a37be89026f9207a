"""Estimates of time and code size on a Cortex-M4, from rates that were measured under emulation."""
