"""Private. The search for the units that cause a failure.

A *unit* is a removable part of a request, known here only by its number and its size. A search
asks an *oracle* whether the request fails when only a subset of the units is kept.

- The *baseline* keeps every unit. The *floor* keeps none, or only the required ones.
- A *cause* is a smallest set of units that fails.
- A *fix* is a smallest removal that cures the full request: it takes a unit from every cause.
- A *required* unit defines the wanted behaviour, so the request fails without it.
- A *spread effect* has no small cause: several units each add a little to the failure rate.

Start at `deterministic.py` for a failure that happens every time, and at `noisy.py` for one that
comes and goes.
"""
