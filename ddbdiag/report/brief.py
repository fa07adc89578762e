"""An outcome in brief, for an agent whose every word costs. It never holds a key value or a chart."""

from typing import Any

import msgspec

from ddbdiag.model.diagnosis import Audit, Diagnosis, Outcome
from ddbdiag.model.finding import Finding, Incident, Remedy
from ddbdiag.model.review import Review
from ddbdiag.report import phrases, review
from ddbdiag.report.clock import Clock
from ddbdiag.report.verdict import verdict_text
from ddbdiag.report.view import FindingView, terms_of

MAX_FINDINGS, MAX_REMARKS = 10, 10
MAX_BYTES = 2900  # for one finding

Brief = dict[str, Any]


def brief_outcome(outcome: Diagnosis | Audit, clock: Clock) -> Brief:
    said, findings = verdict_text(outcome, clock), [group[0] for group in phrases.grouped(outcome)]
    launch, troubles = (outcome.launch, []) if isinstance(outcome, Audit) else (None, outcome.other_troubles)
    always = _brief_run(outcome, clock) | {
        "summary": f"{said.title}. {said.detail}",
        f"{'risk' if isinstance(outcome, Audit) else 'incident'}s": [
            _brief_finding(FindingView(outcome, finding, clock)) for finding in findings[:MAX_FINDINGS]
        ],
    }
    return always | _filled(
        not_listed=len(findings[MAX_FINDINGS:]),
        other_troubles=[f"{trouble.headline} {trouble.advice}" for trouble in troubles[:MAX_REMARKS]],
        launch=launch and {"cost": launch.cost.text, "cautions": launch.cautions, "not_fixed": launch.not_fixed},
    )


def brief_review(outcome: Review, clock: Clock) -> Brief:
    said = review.summary_text(outcome)
    names = ("account", "region", "table", "index", "operation", "owner", "status", "cause", "throttled_minutes")
    problems = [
        {name: getattr(problem, name) for name in (*names, "previous", "trend")}
        | {
            "incidents": len(problem.incidents),
            "lasting_fix": problem.lasting_fix and _brief_remedy(problem.lasting_fix),
        }
        for problem in outcome.problems[:MAX_FINDINGS]
    ]
    always = {"summary": f"{said.title}. {said.detail}", "problems": problems, "owners": outcome.owners}
    return _brief_run(outcome, clock) | always | _filled(not_listed=len(outcome.problems[MAX_FINDINGS:]))


def _brief_run(outcome: Outcome, clock: Clock) -> Brief:
    always = {"verdict": outcome.verdict, "complete": outcome.complete, "gaps": phrases.gaps(outcome)[:MAX_REMARKS]}
    return always | _filled(
        looked_at=f"{phrases.places(outcome)}, {clock.span(outcome.start, outcome.end)}",
        warnings=outcome.warnings[:MAX_REMARKS],
        notes=outcome.notes[:MAX_REMARKS],
        cost_usd=outcome.usage.cost_usd,
    )


def finding_in_detail(view: FindingView) -> Brief:
    finding = view.finding
    return _identity(view) | _filled(
        explanation=finding.explanation,
        facts=dict(view.key_facts),
        causes=[text for _, text in view.cause_facts],
        evidence=finding.evidence,
        timeline=[f"{view.clock.at(event.at)}: {event.what}" for event in finding.events],
        hot_keys=view.incident and view.incident.hot_keys and view.incident.hot_keys.summary,
        remedies=list(map(_remedy, finding.remedies)),
        settings_compared=view.choice and [*map(str, view.options), view.choice.basis],
        avoid=finding.avoid,
        settings=finding.settings,
    )


def _brief_finding(view: FindingView) -> Brief:
    """Whole commands are left to the detail where they do not fit, since part of one might do something else."""
    brief = _identity(view) | _filled(
        facts={label: text for label, text in view.key_facts if label != "Where"},
        doubt=view.incident and view.incident.doubt,
        avoid=view.finding.avoid,
    )
    remedies = [step.remedy for step in view.all_steps]
    full = list(map(_brief_remedy, remedies))
    if len(msgspec.json.encode(brief | {"do": full})) <= MAX_BYTES:
        return brief | {"do": full}
    pointer = "The incident tool gives the commands."
    return brief | {"do": [{"title": remedy.title, "detail": pointer} for remedy in remedies]}


def _brief_remedy(remedy: Remedy) -> Brief:
    return _filled(
        title=remedy.title,
        role=remedy.role,
        commands=remedy.commands,
        cautions=remedy.cautions,
        cost=remedy.cost and remedy.cost.text,
        detail=None if remedy.commands else remedy.detail,
    )


def _identity(view: FindingView) -> Brief:
    finding: Finding = view.finding
    names = ("id", "account", "region", "table", "index", "operation", "severity", "cause", "headline")
    status = {"status": view.status, "confidence": finding.confidence} if isinstance(finding, Incident) else {}
    return {name: getattr(finding, name) for name in names} | status


def _remedy(remedy: Remedy) -> Brief:
    terms = [f"{label}: {text}" for label, text in terms_of(remedy)]
    return _filled(
        title=remedy.title,
        role=remedy.role,
        detail=remedy.detail,
        commands=remedy.commands,
        undo=remedy.undo,
        terms=terms,
        terraform=remedy.terraform,
    )


def _filled(**fields: object) -> Brief:
    return {name: value for name, value in fields.items() if value}
