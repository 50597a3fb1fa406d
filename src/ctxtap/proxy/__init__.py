"""Private. The mitmproxy addon, its recorder and its launcher."""
