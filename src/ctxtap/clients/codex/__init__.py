"""What we know of Codex: its requests, and its log."""
