"""Gives a request's units their place in the user's files, and corrects whose they are.

The request is cut into pieces (`pieces`), and each is fitted to the files (`fits`). A fit counts
for as much as the row of neighbours that it is part of (`chains`). `rules_search` and
`source_search` say which files are tried for which text, and how much is enough.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace

from ctxtap.context.model import SUMMARY_NAME, Block, Context
from ctxtap.context.ownership import LocatedSpan, Origin, OwnedSpan
from ctxtap.context.units import Unit, units_of
from ctxtap.origins.chains import Choices
from ctxtap.origins.findings import Findings
from ctxtap.origins.pieces import Piece, Region, regions_of, without_line_numbers
from ctxtap.origins.project import Project
from ctxtap.origins.rules_search import RulesSearch
from ctxtap.origins.source_search import search_agent, search_app


def attributed(context: Context, project: Project) -> Context:
    """Return the same blocks, with `located` filled in and `owned` corrected."""
    by_block = [list(regions_of(block)) for block in context.blocks]
    regions = [
        region
        for its_regions in by_block
        for region in its_regions
        if region.block.kind not in ("thinking", "media", "tool_call")
    ]
    marked = [region for region in regions if region.span.is_rules]
    others = [region for region in regions if not region.span.is_rules]

    findings = Findings()
    rules = RulesSearch(project, context.client, findings)
    rules.place_marked(marked)
    rules.find_unmarked(region for region in others if _may_be_rules(region))
    if context.client is None:
        search_app(project, others, findings)
    else:
        search_agent(project, context.client, others, findings)

    placed = {piece.region for piece in findings.choices}
    blocks = []
    for block, its_regions in zip(context.blocks, by_block, strict=True):
        found = [region for region in its_regions if region in placed]
        if found:
            block = replace(block, owned=_corrected(block, its_regions, findings))
            block = replace(block, located=tuple(_located(block, found, findings.choices)))
        elif block.located:
            block = replace(block, located=())
        blocks.append(block)
    return replace(context, blocks=tuple(blocks))


def _may_be_rules(region: Region) -> bool:
    block = region.block
    is_summary = block.name == SUMMARY_NAME
    if block.by_model or is_summary or block.kind == "tools":
        return False
    return region.span.owner != "client"


def _corrected(block: Block, regions: list[Region], findings: Findings) -> tuple[OwnedSpan, ...]:
    """Return a block's owned spans, with the claims cut out of them and put in."""
    given = set(block.owned)
    spans = []
    for region in regions:
        is_given = region.span in given
        done = region.span.start
        for claim in sorted(findings.claims.get(region, ()), key=lambda claim: claim.start):
            if claim.end <= done:
                continue
            if is_given and done < claim.start:
                spans.append(replace(region.span, start=done, end=claim.start))
            spans.append(replace(claim, start=max(claim.start, done)))
            done = claim.end
        if is_given and done < region.span.end:
            spans.append(replace(region.span, start=done))
    return tuple(spans)


def _located(block: Block, regions: list[Region], choices: Choices) -> Iterator[LocatedSpan]:
    pieces = [piece for region in regions for piece in region.pieces]
    offsets = [piece.region.span.start + piece.offset_of(0) for piece in pieces]
    for unit in units_of(block):
        inside = pieces[bisect_left(offsets, unit.start) : bisect_left(offsets, unit.end)]
        if unit.owner != "client" and (places := _places(unit, inside, choices)):
            yield LocatedSpan(unit.start, unit.end, places)


def _places(unit: Unit, pieces: list[Piece], choices: Choices) -> tuple[Origin, ...]:
    """Return where a unit begins, if its first sentence and most of the rest were found."""
    # A program often puts tags around a text that it took from elsewhere.
    pieces = [piece for piece in pieces if piece in choices or not piece.is_tag]
    if not pieces or pieces[0] not in choices or not _is_accounted_for(pieces, choices):
        return ()
    first = pieces[0]
    text = first.region.text
    lead = without_line_numbers(text[max(unit.start - first.region.span.start, 0) : first.start])
    places = {
        fit.document.origin(fit.start, lead)
        for fit in choices[first]
        if 2 * fit.leading_value <= len(first.words)
    }
    return tuple(sorted(places, key=lambda place: (place.file, place.line)))


def _is_accounted_for(pieces: list[Piece], choices: Choices) -> bool:
    found = 0.0
    missing = 0.0
    is_first_statement = True
    is_value = False
    for number, piece in enumerate(pieces):
        if number and is_first_statement:
            is_first_statement = piece.continues(pieces[number - 1])
        if piece in choices:
            found += piece.weight
            is_value = choices[piece][0].is_before_hole
        elif is_value:
            continue
        elif is_first_statement:
            return False
        else:
            missing += piece.weight
    return found >= missing
