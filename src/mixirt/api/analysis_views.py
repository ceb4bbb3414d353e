"""How an `Analysis` is shown."""

from mixirt.analysis.verdict import Findings


class AnalysisViews:
    record: Findings
