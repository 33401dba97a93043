"""The bundled specs, and the schema of specs."""

from __future__ import annotations

from cnncalc.api.results import Block, Record, Result
from cnncalc.api.summary import analyze
from cnncalc.formats.spec.files import bundled_specs
from cnncalc.formats.spec.schema import json_schema
from cnncalc.report.catalog import catalog_grid, catalog_record

__all__ = ["Catalog", "json_schema"]


class Catalog(Result):
    def __init__(self) -> None:
        self.specs = [analyze(path) for path in bundled_specs().values()]

    def records(self) -> list[Record]:
        return [catalog_record(spec) for spec in self.specs]

    record = records

    def _blocks(self, format: str, width: int | None) -> list[Block]:
        return [catalog_grid(self.specs)]
