"""What we know of Claude Code: its requests, and its log."""
