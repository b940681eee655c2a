"""Measures given itemsets in transactions: for rules, explain, the report and a window's changes."""

from pfspark.mining.occurrences.subsets import Parts, with_parts
from pfspark.mining.occurrences.summaries import Occurrences, SoughtItemsets, Summary, group_slots, judge
from pfspark.mining.occurrences.ticks import Traces
from pfspark.mining.occurrences.traces import supports_of, trace

__all__ = [
    "Occurrences", "Parts", "SoughtItemsets", "Summary", "Traces", "group_slots", "judge", "supports_of", "trace",
    "with_parts",
]  # fmt: skip
