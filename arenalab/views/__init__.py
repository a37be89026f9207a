"""The stepper, the charts and the exported page. They draw a trace and decide nothing."""
