"""`pfspark explain`."""

from collections.abc import Mapping
from typing import Any

from pfspark.checks import check_explaining
from pfspark.cli.findings import show_findings
from pfspark.cli.session import Session
from pfspark.progress import Journal
from pfspark.settings import Settings


def run(settings: Settings, given: Mapping[str, Any], session: Session) -> None:
    check_explaining(settings)

    def find(data: Any, settings: Settings, journal: Journal) -> Any:
        from pfspark.insight.explain import explain_itemset

        return explain_itemset(data, settings, journal)

    show_findings(find, settings, session)
