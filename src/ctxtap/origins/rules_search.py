"""Finds the text of rules files in a request, whether or not its client says where that is."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from ctxtap.origins.chains import Chain, chains_of, choose, without_copies
from ctxtap.origins.documents import Document
from ctxtap.origins.findings import Findings
from ctxtap.origins.fits import Corpus, Fit
from ctxtap.origins.hints import Hints
from ctxtap.origins.pieces import Region
from ctxtap.origins.project import Project, RulesFile
from ctxtap.origins.templates import is_code, with_front_matter_apart
from ctxtap.origins.words import unescaped

# All of these are judgements. Weights are in words.
# A sentence of this weight is seldom in two files by chance.
_TELLING_WEIGHT = 6
# Rules under a path that is not here are placed only if a file has nearly all of them.
_RENAMED_SHARE = 0.9
# Unmarked text is a rules file if it is all of one, or else several sentences of one.
_WHOLE_FILE_WEIGHT = 5
_PART_STATEMENTS = 3
_PART_WEIGHT = 12
# A part must also be much of its file, much of its block, or long.
_PART_SHARE = 0.4
_LONG_PART_WEIGHT = 60


class RulesSearch:
    """The search of one request, which adds to `findings`."""

    def __init__(self, project: Project, client: str | None, findings: Findings) -> None:
        self._project = project
        self._client = client
        self._findings = findings
        self._documents: dict[Path, Document] = {}
        self._corpora: dict[tuple[Path, ...], Corpus] = {}

    def place_marked(self, regions: Sequence[Region]) -> None:
        """Find the places of regions that are known to be rules."""
        if not regions:
            return
        hints = Hints(self._project, regions, self._client)
        for region in regions:
            files = hints.files_for(region)
            chains = without_copies(self._chains(region, files))
            if not files:
                chains = self._chains(region, self._project.rules_files())
                least = max(_PART_WEIGHT, _RENAMED_SHARE * region.weight)
                chains = [chain for chain in chains if chain.weight >= least]
            elif region.span.path is None or len(files) > 1:
                chains = _without_coincidences(chains)
            self._findings.choices |= choose(_each_line_once(chains))

    def find_unmarked(self, regions: Iterable[Region]) -> None:
        """Find the stretches of other regions that are rules files, and their places."""
        # An imported `package.json` is not being given as rules each time that a tool reads it.
        files = [file for file in self._project.rules_files() if not is_code(file.name)]
        if not files:
            return
        for region in filter(self._corpus(files).may_hold, regions):
            chains = without_copies(self._chains(region, files))
            sure = [chain for chain in chains if _is_rules_file(chain, region)]
            if not sure:
                continue
            # A long comment or an inlined import cuts a file's chain in two.
            documents = {chain.document for chain in sure}
            chains = [
                chain
                for chain in chains
                if chain in sure
                or (chain.document in documents and chain.statements > 1 and _is_telling(chain))
                or (chain.is_whole and _is_telling(chain))
            ]
            choices = choose(_each_line_once(chains))
            self._findings.choices |= choices
            for chain in chains:
                if won := [fit for fit in chain.fits if fit in choices.get(fit.piece, ())]:
                    self._findings.claim(won, is_rules=True)

    def _chains(self, region: Region, files: Sequence[RulesFile]) -> list[Chain]:
        return chains_of(self._corpus(files).fits(region.pieces))

    def _corpus(self, files: Sequence[RulesFile]) -> Corpus:
        key = tuple(file.path for file in files)
        if key not in self._corpora:
            self._corpora[key] = Corpus([self._document(file) for file in files])
        return self._corpora[key]

    def _document(self, file: RulesFile) -> Document:
        if file.path not in self._documents:
            text = self._project.text(file.path)
            reading = unescaped(with_front_matter_apart(text))
            is_for_another = self._client is not None and self._client not in file.clients
            self._documents[file.path] = Document(file.name, text, reading, int(is_for_another))
        return self._documents[file.path]


def _is_telling(chain: Chain) -> bool:
    return chain.weight >= _TELLING_WEIGHT


def _is_rules_file(chain: Chain, region: Region) -> bool:
    """Return whether a chain is a rules file that was put into a request, and no mere quotation."""
    may_be_typed = region.span.owner == "user" and chain.weight >= region.weight / 2
    if chain.is_whole and chain.fits[-1].end == len(chain.document.words) - 1:
        return chain.weight >= _WHOLE_FILE_WEIGHT and (chain.statements > 1 or not may_be_typed)
    if chain.statements < _PART_STATEMENTS or chain.weight < _PART_WEIGHT:
        return False
    matched = sum(fit.matched for fit in chain.fits)
    if matched >= _PART_SHARE * len(chain.document.words):
        return True
    # A project's rules may quote the prompt of its app, whose source is then the better place.
    if region.span.owner == "you":
        return False
    return chain.weight >= min(_PART_SHARE * region.weight, _LONG_PART_WEIGHT)


def _without_coincidences(chains: list[Chain]) -> list[Chain]:
    """Return the chains of the files that were sent, when the hint allows several.

    A rule that has been deleted from the file that was sent may also stand in one that was not.
    """
    choices = choose(chains)
    won: dict[Document, list[Fit]] = defaultdict(list)
    for fits in choices.values():
        for fit in fits:
            won[fit.document].append(fit)
    sent = {document for document, fits in won.items() if len(won) == 1 or _was_sent(Chain(fits))}
    return [chain for chain in chains if chain.document in sent]


def _was_sent(won: Chain) -> bool:
    """Return whether the pieces that a file has won are more than it could share by chance."""
    if won.is_nearly_whole or len(won.fits) >= _PART_STATEMENTS or won.weight >= 2 * _PART_WEIGHT:
        return True
    # The client's limit may have cut it after its first words.
    last = won.fits[-1].piece
    return won.fits[0].start == 1 and last is last.region.pieces[-1]


def _each_line_once(chains: list[Chain]) -> list[Chain]:
    """Return the chains, less lone pieces whose place a better chain gives to another piece.

    Such a rule stood twice in what was sent, and this copy has since been deleted.
    """
    merits: dict[tuple[Document, int], tuple[float, ...]] = {}
    kept = []
    for chain in sorted(chains, key=lambda chain: chain.merit, reverse=True):
        best = [merits.setdefault((fit.document, fit.start), chain.merit) for fit in chain.fits]
        if chain.merit in best or chain.statements >= _PART_STATEMENTS:
            kept.append(chain)
    return kept
