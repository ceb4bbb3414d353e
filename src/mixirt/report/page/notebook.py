"""Results in a notebook: the report's opening and its main tables, with no figures."""

from mixirt.analysis.verdict import Findings
from mixirt.bayes.draws import Draws
from mixirt.report.page import comparing, summaries
from mixirt.report.page.blocks import Block
from mixirt.report.page.estimates import estimate_blocks
from mixirt.report.page.methods import model_title
from mixirt.report.page.rendering import fragment
from mixirt.report.result_view import ResultView
from mixirt.results.fitted import Fitted


def analysis_html(findings: Findings) -> str:
    chosen = ResultView(findings.fits[findings.best])
    blocks = [*summaries.verdict_blocks(findings, chosen), *summaries.problem_blocks(chosen)]
    tables: list[Block] = [comparing.rivals(findings), comparing.every_model(findings)]
    return fragment(summaries.headline(findings), summaries.about(chosen), [*blocks, *tables])


def result_html(record: Fitted | Draws) -> str:
    own = ResultView(record)
    opening = (
        summaries.fit_blocks(record, own)
        if isinstance(record, Fitted)
        else summaries.posterior_blocks(record, own)
    )
    blocks = [*opening, *summaries.problem_blocks(own), *estimate_blocks(own)]
    return fragment(model_title(record.parameterisation), summaries.about(own), blocks)
