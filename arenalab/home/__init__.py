"""One page that takes a file: the stepper, with Python behind it in the browser or on this machine."""
