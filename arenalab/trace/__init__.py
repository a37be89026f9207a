"""Events, the recorder that collects them, and the state at any step."""
