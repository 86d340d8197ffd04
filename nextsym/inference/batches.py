"""A batch's sequences, encoded in groups that one state can branch over.

No sequence learns from another, so each has its own new labels. An open model only needs those
of a group to bring equally many. Any other must learn the history again for each set of them.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from nextsym.data.alphabet import NEW, Alphabet
from nextsym.data.nesting import check_not_words
from nextsym.data.runs import SymbolRuns
from nextsym.data.stream import Codes, Integers
from nextsym.inference.setup import Setup
from nextsym.limits import check_size
from nextsym.schemas.specs import Label


@dataclass(frozen=True, slots=True)
class Group:
    setup: Setup[Any]  # of the first member
    members: Integers  # places in the batch
    stream: Codes  # the members end to end
    stops: Integers

    def part(self, members: slice) -> "Group":
        start = self.stops[members.start - 1] if members.start else 0
        stops = self.stops[members]
        return Group(
            self.setup, self.members[members], self.stream[start : stops[-1]], stops - start
        )


class Batch:
    def __init__(self, runs: SymbolRuns, setup: Setup[Alphabet], limit: int) -> None:
        self.runs = runs
        self.starts = np.array([0, *runs.ends[:-1]])  # and then the last one's stop
        self.count = len(self.starts) - 1
        self.new_labels: dict[int, list[Label]] = {}  # by member, in order of first appearance
        self.unknown_symbols = np.zeros(self.count, np.int64)
        self._alphabet = setup.encoding
        self.codes = self._alphabet.codes_or_new(runs)
        self._number_new_labels()
        by_key = defaultdict[object, list[int]](list)
        for member, labels in self.new_labels.items():
            by_key[len(labels) if self._alphabet.is_open else frozenset(labels)].append(member)
        familiar = np.flatnonzero(self.unknown_symbols == 0)
        self.groups = [self._group(setup, familiar)] if len(familiar) else []
        for members in by_key.values():
            if self._alphabet.is_text:
                check_not_words(self.new_labels[members[0]], self._alphabet.codes)
            alphabet = self._alphabet.including(self.new_labels[members[0]])
            check_size(f"sequences[{members[0]}]", alphabet.size, limit, "different symbols")
            self.groups.append(self._group(setup.grown(alphabet), np.array(members)))

    def names(self, group: Group) -> list[list[Label]]:
        """Each member's labels, by code."""
        own = self._alphabet
        if not own.is_open or group.setup.encoding is own:
            return [group.setup.encoding.names] * len(group.members)
        return [own.names_with(self.new_labels[member]) for member in group.members.tolist()]

    def _number_new_labels(self) -> None:
        """As each sequence alone would number them in an open alphabet."""
        places, numbers = (
            np.flatnonzero(self.codes == NEW),
            defaultdict[int, dict[Label, int]](dict),
        )
        members = np.searchsorted(self.starts, places, "right") - 1
        self.unknown_symbols += np.bincount(members, minlength=self.count)
        for place, member in zip(places.tolist(), members.tolist(), strict=True):
            own = numbers[member]
            number = own.setdefault(self.runs.label_at(place), len(own))
            self.codes[place] = len(self._alphabet.labels) + number
        self.new_labels = {member: list(labels) for member, labels in numbers.items()}
        # A second symbol that the alphabet merely named stays only beside those that have seen it.
        for label in self._alphabet.unseen_labels():
            for member, labels in self.new_labels.items():
                codes = self.codes[self.starts[member] : self.starts[member + 1]]
                labels += [label] * (self._alphabet.codes[label] in codes)

    def _group(self, setup: Setup[Alphabet], members: Integers) -> Group:
        starts, lengths = self.starts[members], np.diff(self.starts)[members]
        stops = lengths.cumsum()
        if len(members) == self.count:
            places: Any = slice(None)
        else:
            places = np.repeat(starts - stops + lengths, lengths) + np.arange(stops[-1])
        stream = self.codes[places]
        if setup.encoding is not self._alphabet and not self._alphabet.is_open:
            positions = np.arange(len(self.codes))[places].tolist()
            codes = [setup.encoding.codes[self.runs.label_at(place)] for place in positions]
            stream = np.array(codes, np.int32)
        return Group(setup, members, stream, stops)
