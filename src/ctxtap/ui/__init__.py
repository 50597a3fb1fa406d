"""Private. The local web page."""
