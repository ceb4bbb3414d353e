"""Results in a notebook: the report's opening and its main tables, with no figures."""

from mixirt.analysis.verdict import Findings
from mixirt.bayes.sampled import Sampled
from mixirt.estimation.fitted import Fitted
from mixirt.report.page import comparing, summaries
from mixirt.report.page.blocks import Block
from mixirt.report.page.estimates import estimate_blocks
from mixirt.report.page.methods import model_title
from mixirt.report.page.rendering import fragment
from mixirt.report.portrait import Portrait


def analysis_html(findings: Findings) -> str:
    chosen = Portrait(findings.fits[findings.best])
    blocks = [*summaries.verdict_blocks(findings, chosen), *summaries.problem_blocks(chosen)]
    tables: list[Block] = [comparing.rivals(findings), comparing.every_model(findings)]
    return fragment(summaries.headline(findings), summaries.about(chosen), [*blocks, *tables])


def result_html(record: Fitted | Sampled) -> str:
    own = Portrait(record)
    opening = (
        summaries.fit_blocks(record, own)
        if isinstance(record, Fitted)
        else summaries.posterior_blocks(record, own)
    )
    blocks = [*opening, *summaries.problem_blocks(own), *estimate_blocks(own)]
    return fragment(model_title(record.layout), summaries.about(own), blocks)
