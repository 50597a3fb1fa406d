"""Reads OpenTelemetry spans, and makes a call of each one that stands for a call to a model.

`spans` decodes the file's records, and `events` gives each span the log records that belong to it.
`attributes` says which spans are model calls. `request` and `reply` rebuild the two bodies.
`duplicates` picks one span for a call that has several, and `reader` puts the steps together.
"""
