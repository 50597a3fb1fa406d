"""Private. Paid experiments on a capture. Each returns a plain typed result."""
