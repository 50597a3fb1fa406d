"""Private. A simulated model and a story to tell with it."""
