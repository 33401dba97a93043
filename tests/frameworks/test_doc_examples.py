import pytest

from tests.doc_examples import NEEDS_FRAMEWORKS, PAGES, run_page


@pytest.mark.parametrize(
    "page", [page for page in PAGES if NEEDS_FRAMEWORKS in page.read_text(encoding="utf-8")], ids=lambda page: page.name
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page, frameworks=True)
