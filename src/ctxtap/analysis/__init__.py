"""Private. Offline questions about a capture. Nothing here sends a request."""
