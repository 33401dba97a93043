"""Lint results in the formats that CI systems read. Each is a function of the results alone."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from cnncalc.core.diagnostics import Diagnostic, Position
from cnncalc.core.fixes import Change, Fix
from cnncalc.linting.runner import Linted
from cnncalc.report.diagnostics import headline, remarks
from cnncalc.report.escape import printable
from cnncalc.report.records import fix_record

_GITHUB_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_GITHUB_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_GITHUB_PROPERTY = _GITHUB_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
_GITLAB_SEVERITIES = {"error": "major", "warning": "minor", "note": "info"}
_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def _lines(diagnostic: Diagnostic) -> list[str]:
    return [printable(line) for line in (headline(diagnostic), *remarks(diagnostic), f"help: {diagnostic.help}")]


def github_annotation(diagnostic: Diagnostic) -> str:
    """One workflow command."""
    properties: dict[str, object] = {"file": printable(diagnostic.path)}
    if position := diagnostic.position:
        properties |= {"line": position.line, "col": position.column}
        properties |= {"endLine": position.line, "endColumn": position.end_column - 1}
    properties["title"] = diagnostic.rule
    listed = ",".join(f"{name}={str(value).translate(_GITHUB_PROPERTY)}" for name, value in properties.items())
    message = "\n".join(_lines(diagnostic)).translate(_GITHUB_MESSAGE)
    return f"::{_GITHUB_LEVELS[diagnostic.severity]} {listed}::{message}"


def _fingerprinted(results: Iterable[Linted]) -> Iterator[tuple[Diagnostic, str]]:
    """A fingerprint leaves out the line and the figures, so it outlasts edits to the rest of the file."""
    from hashlib import sha256

    seen: Counter[str] = Counter()
    for linted in results:
        for each in linted.diagnostics:
            position = each.position
            quoted = position.file.line(position.line)[position.column - 1 :][: position.length] if position else ""
            identity = json.dumps([each.path, each.rule, each.layer or quoted])
            seen[identity] += 1
            yield each, sha256(f"{identity}{seen[identity]}".encode()).hexdigest()[:32]


def as_gitlab(results: Iterable[Linted]) -> str:
    """A Code Quality report."""
    issues = [
        {
            "description": "; ".join(_lines(each)),
            "check_name": each.rule,
            "fingerprint": fingerprint,
            "severity": _GITLAB_SEVERITIES[each.severity],
            "location": {"path": each.path, "lines": {"begin": each.line or 1, "end": each.line or 1}},
        }
        for each, fingerprint in _fingerprinted(results)
    ]
    return json.dumps(issues, indent=2)


def as_sarif(results: Iterable[Linted], version: str) -> str:
    """A SARIF 2.1.0 log of one run."""
    from cnncalc.linting.manual import manuals

    kept = [linted for linted in results if linted.diagnostics or linted.refusal]
    names = sorted({each.rule for linted in kept for each in linted.diagnostics})
    rules = [
        {
            "id": manual.name,
            "shortDescription": {"text": manual.summary},
            "fullDescription": {"text": manual.explanation or manual.summary},
            "help": {"text": f"{manual.summary} {manual.explanation} `cnncalc rules {manual.name}` says more."},
            "defaultConfiguration": {"level": manual.severity},
        }
        for manual in (manuals()[name] for name in names)
    ]
    refusals = [{"level": "error", "message": _sarif_message([each.refusal])} for each in kept if each.refusal]
    run = {
        "tool": {"driver": {"name": "cnncalc", "version": version, "rules": rules}},
        "invocations": [{"executionSuccessful": not refusals, "toolExecutionNotifications": refusals}],
        "columnKind": "unicodeCodePoints",
        "results": [
            {
                "ruleId": each.rule,
                "ruleIndex": names.index(each.rule),
                "level": each.severity,
                "message": _sarif_message(_lines(each)),
                "locations": [{"physicalLocation": _physical_location(each.path, each.position)}],
                "relatedLocations": [
                    {"id": index, "physicalLocation": _physical_location(call.file.path, call)}
                    for index, call in enumerate(each.calls)
                ],
                "fixes": [_sarif_fix(fix) for fix in each.fixes if fix.changes and all(map(_replaces, fix.changes))],
                "properties": {"fixes": [fix_record(fix) for fix in each.fixes]},
                "occurrenceCount": each.occurrences,
                "partialFingerprints": {"cnncalc/v1": fingerprint},
            }
            for each, fingerprint in _fingerprinted(kept)
        ],
    }
    return json.dumps({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _sarif_message(lines: list[str]) -> dict[str, str]:
    """In SARIF's plain text, braces mark a placeholder and `[text](target)` a link."""
    return {"text": "\n".join(lines).replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def _replaces(change: Change) -> bool:
    return change.position is not None and change.replacement is not None


def _sarif_fix(fix: Fix) -> dict[str, Any]:
    by_file: dict[str, list[object]] = {}
    for change in fix.changes:
        assert change.position
        place = _physical_location(change.position.file.path, change.position)
        replacement = {"deletedRegion": place["region"], "insertedContent": {"text": change.replacement}}
        by_file.setdefault(place["artifactLocation"]["uri"], []).append(replacement)
    changes = [{"artifactLocation": {"uri": uri}, "replacements": found} for uri, found in by_file.items()]
    return {"description": _sarif_message([fix.text]), "artifactChanges": changes}


def _physical_location(path: str, position: Position | None) -> dict[str, Any]:
    from pathlib import Path
    from urllib.parse import quote

    uri = Path(path).as_uri() if os.path.isabs(path) else quote(os.fsencode(path))
    region = {"startLine": 1}  # GitHub's code scanning needs one, even for a binary file
    if position:
        region = {"startLine": position.line, "startColumn": position.column}
        region |= {"endLine": position.line, "endColumn": position.end_column}
    return {"artifactLocation": {"uri": uri}, "region": region}


def as_junit(results: Iterable[Linted]) -> str:
    """A test case for each model, which fails if the model fails the run."""
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    root = Element("testsuites", name="cnncalc")
    suite = SubElement(root, "testsuite", name="cnncalc lint")
    for linted in results:
        path = printable(linted.path)
        case = SubElement(suite, "testcase", classname="cnncalc.lint", name=path, file=path)
        failing = [each for each in linted.diagnostics if linted.fails_on(each)]
        if linted.refusal:
            SubElement(case, "error", message="not checked").text = printable(linted.refusal)
        elif failing:
            failure = SubElement(case, "failure", message=_lines(failing[0])[0], type=failing[0].rule)
            failure.text = _junit_text(linted.diagnostics)
        if linted.diagnostics and (linted.refusal or not failing):
            SubElement(case, "system-out").text = _junit_text(linted.diagnostics)
    counts = {"tests": "testcase", "failures": "testcase/failure", "errors": "testcase/error"}
    for element in (root, suite):
        element.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
    indent(root)
    # As ASCII with character references, it is right whatever the encoding of standard output.
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "us-ascii").decode()}'


def _junit_text(diagnostics: list[Diagnostic]) -> str:
    return "\n".join(
        f"{printable(each.location)}: {each.severity}[{each.rule}]: " + "\n  ".join(_lines(each))
        for each in diagnostics
    )
