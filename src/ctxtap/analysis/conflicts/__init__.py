"""Private. Finding text that contradicts the material, with rules for English and no model.

Theory of operation. Two passages conflict when they are about the same subject, and either give it
different values or give opposite instructions about it. The work goes in five steps:

1. `clauses` splits each block into pieces: the clauses of prose and the fields of records.
2. `shortlist` picks the pieces that are worth reading, because reading one is slow.
3. `parse_statement` reads a piece as a `statements.Statement`: a subject, some values, and whether
   it is negated. "The refund window is 14 days" has the subject {refund, window} and one value, a
   duration. `english` reduces words to stems, `parse_values` reduces each value to one spelling,
   and `records` says which thing a JSON object is about.
4. `compare` decides whether two statements are opposed. If they are, `subjects` decides whether
   they are about the same thing.
5. `find` is the way in. It holds the material against the context (`rivals`), or the context
   against itself (`clashes`).

A finding is `observed` when the subject is plainly the same, and `suspected` when it may be another
one. The rules lean towards silence, so they miss most conflicts that are put in other words. Those
are left to `analysis/related.py`, so add no rule here for one more wording.

Every rule and threshold here is a judgement. Measure a change with `benchmarks/conflicts.py`.
"""
