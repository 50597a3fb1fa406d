"""Private. Wire formats: read requests, assemble replies, edit bodies. No I/O."""
