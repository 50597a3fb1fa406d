"""Private. Sending requests again: where to, with which key, at what cost, and what came back."""
