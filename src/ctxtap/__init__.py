"""ctxtap: the debugger for "the model ignored my instruction".

The public surface is the command line, its JSON and the dump format. Every Python module in this package
is private and may change in any release.
"""

__all__: list[str] = []
