"""Private. What we know of each coding agent, with one module for each.

To add a client, write a subclass of `base.Client`, and list it in `registry.py`.
"""
