"""The sentences that are most about the material's subject.

Rules about words find few real conflicts, but the conflicting sentence nearly always shares words
with the material. So the best few are always shown. The ranking claims nothing: it says what to
read, and what the replays should test.
"""

import heapq
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

from ctxtap.analysis.question import last_question
from ctxtap.analysis.sentences import Sentence, sentences_in
from ctxtap.analysis.text_search import TextIndex, terms_of
from ctxtap.analysis.unit_names import id_at, tied_places
from ctxtap.context.model import Context, Passage, character_at
from ctxtap.context.ownership import Origin, Owner
from ctxtap.context.segments import marker_length

MOST_RELATED = 5

# Two instructions can collide and share no word, as "Be brief" and "Write 500 words" do. Each line
# is one thing that an instruction can set.
_TOPICS = """
    brief concise short terse long length detailed verbose thorough words sentences paragraphs
    uppercase lowercase capital capitalize caps case letters
    language english french german spanish italian portuguese chinese japanese korean translate
    format json xml yaml markdown html plain prose bullet list table headings
    tone formal informal casual professional friendly slang emoji polite humour humor
    tabs spaces indent indentation
    punctuation commas quotes quotation
"""
_TOPIC_TERMS = [frozenset(terms_of(line)) for line in _TOPICS.strip().splitlines()]

# The weights are judgements. The material's own words count 1.
_TOPIC_WEIGHT = 0.6
# Words that start alike are often of one family, in any language: "apology" and "apologize".
_PREFIX_WEIGHT = 0.5
_PREFIX_LENGTH = 5
# A rival may share its words with the question or the failing reply, and not with the material.
_EXCHANGE_WEIGHT = 0.5
# When the material is an instruction, its rival is more likely another one than a line of data.
_INSTRUCTION_WEIGHT = 2.0
# What the person has just said overrides a rule more often than anything else.
_LATEST_TURN_WEIGHT = 4.0
# What goes against "Do this" is likely to say "never" or "only".
_RESTRICTION_WEIGHT = 1.5
_RESTRICTS = re.compile(r"(?i)\b(?:only|never|not|no|unless|avoid|without)\b|n['’]t\b")
# A rule's first term is usually its verb, and its rival has the same among its own first terms.
_SAME_VERB_WEIGHT = 2.0
_OPENING_TERMS = 2
# A document is all about its subject, and seldom contradicts itself.
_OWN_DOCUMENT_WEIGHT = 0.5
# In characters. These bound the size of a query.
_MATERIAL_REACH = 5000
_REPLY_REACH = 300

# How a program tells the model that it may pass over the text that it wraps.
_CALLS_IT_OPTIONAL = re.compile(
    r"(?i)\b(?:may|might) (?:or may )?not (?:be relevant|apply)"
    r"|\b(?:unless|only (?:if|when|where)) [^.]{0,30}relevant|\b(?:free to|may|can) ignore\b"
)
_MOST_WRAPPER_SENTENCES = 2


@dataclass(frozen=True)
class Excerpt:
    """A sentence of a request, with its place."""

    id: str
    """The unit that holds its end, since it may begin with a field's name."""
    text: str
    block: str
    kind: str
    name: str | None
    origin: Origin | None
    owner: Owner
    tied_origins: list[Origin] = field(default_factory=list)
    """These three are as in `UnitRef`."""

    @classmethod
    def of(cls, sentence: Sentence) -> "Excerpt":
        passage = sentence.passage
        block = sentence.block
        return cls(
            id=id_at(character_at(block, sentence.end - 1)),
            text=sentence.text,
            block=block.id,
            kind=block.kind,
            name=block.name,
            origin=passage.origin,
            owner=passage.owner,
            tied_origins=tied_places(passage),
        )


def related(
    context: Context, material: str, copies: Sequence[Passage], reply: str = ""
) -> list[Sentence]:
    """Return the five sentences most about the material, which stands at `copies`, best first.

    A sentence that shares nothing with it comes last, and only from among the instructions.
    """
    sentences = _other_sentences(context, copies)
    terms = terms_of(material[marker_length(material) : _MATERIAL_REACH])
    sentence_terms = [terms_of(sentence.text) for sentence in sentences]
    is_rule = bool(copies) and _is_instruction(copies[-1])
    if is_rule:  # A rule that says a word twice is no more about it.
        sentence_terms = [list(dict.fromkeys(of_one)) for of_one in sentence_terms]
    exchange = f"{_question(context)} {reply[:_REPLY_REACH]}"
    scores = _scores(sentences, sentence_terms, terms, exchange)
    material_restricts = bool(_RESTRICTS.search(material))
    for number in scores:
        sentence = sentences[number]
        if is_rule:
            scores[number] *= _weight_of_speaker(sentence, copies[-1])
            if _RESTRICTS.search(sentence.text) and not material_restricts:
                scores[number] *= _RESTRICTION_WEIGHT
            if terms and terms[0] in sentence_terms[number][:_OPENING_TERMS]:
                scores[number] *= _SAME_VERB_WEIGHT
        elif copies and sentence.block.id == copies[-1].block.id:
            scores[number] *= _OWN_DOCUMENT_WEIGHT
    best = [
        sentences[number] for number in heapq.nlargest(MOST_RELATED, scores, scores.__getitem__)
    ]
    if len(best) < MOST_RELATED:
        rest = [one for one in reversed(sentences) if one.block.kind != "tools"]
        best += [one for one in rest if _is_instruction(one.passage)]
    return list(dict.fromkeys([*_wrapper(sentences, copies), *best]))[:MOST_RELATED]


def _other_sentences(context: Context, copies: Sequence[Passage]) -> list[Sentence]:
    """Return the sentences apart from the material. A repeated one is its last copy."""
    copies_by_block: dict[str, list[Passage]] = {}
    for copy in copies:
        copies_by_block.setdefault(copy.block.id, []).append(copy)
    by_text = {}
    for sentence in sentences_in(context):
        near = copies_by_block.get(sentence.block.id)
        if not near or not sentence.passage.overlaps_any(near):
            by_text[sentence.text] = sentence
    return list(by_text.values())


def _scores(
    sentences: Sequence[Sentence], sentence_terms: list[list[str]], terms: list[str], exchange: str
) -> dict[int, float]:
    """Return the score of each sentence that has any, by its position."""
    prefixes = [term[:_PREFIX_LENGTH] for term in terms if len(term) >= _PREFIX_LENGTH]
    topics = [topic for topic in _TOPIC_TERMS if not topic.isdisjoint(terms)]
    topic_terms = sorted(frozenset().union(*topics).difference(terms))
    with closing(TextIndex(sentence_terms)) as index:
        by_exchange = {
            number: score
            for number, score in index.scores(terms_of(exchange)).items()
            if sentences[number].text not in exchange  # It would match itself best of all.
        }
        weighted = [
            (1.0, index.scores(terms)),
            (_PREFIX_WEIGHT, index.scores(prefixes, as_prefixes=True)),
            (_TOPIC_WEIGHT, index.scores(topic_terms)),
            (_EXCHANGE_WEIGHT, by_exchange),
        ]
    total: dict[int, float] = defaultdict(float)
    for weight, scores in weighted:
        for number, score in scores.items():
            total[number] += weight * score
    return total


def _weight_of_speaker(sentence: Sentence, material: Passage) -> float:
    """Return how likely a sentence is to override an instruction, going by whose it is."""
    owner = sentence.passage.owner
    if owner == "user" and sentence.block.kind == "user" and material.owner != "user":
        return _LATEST_TURN_WEIGHT
    return 1.0 if owner == "data" else _INSTRUCTION_WEIGHT


def _question(context: Context) -> str:
    """Return the last paragraph of the person's latest turn, if that may be about the material."""
    if context.client:
        return ""  # A coding agent's task has nothing to do with the subject of a rule.
    return last_question(context)


def _is_instruction(passage: Passage) -> bool:
    return passage.owner != "data"


def _wrapper(sentences: Sequence[Sentence], copies: Sequence[Passage]) -> list[Sentence]:
    """Return what the material's own block says to make all of it optional."""
    blocks = {copy.block.id for copy in copies[-1:]}
    beside = [sentence for sentence in sentences if sentence.block.id in blocks]
    found = [sentence for sentence in beside if _CALLS_IT_OPTIONAL.search(sentence.text)]
    return found[:_MOST_WRAPPER_SENTENCES]
