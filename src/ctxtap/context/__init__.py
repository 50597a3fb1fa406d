"""Private. What a model sees, whatever the wire format: blocks, units, hashes and token counts."""
