"""The examples of the released manual keep working. `released/manual/` has each page's code and commands."""

import pytest

from tests.end_to_end.pages import prepare_checkout, run_blocks, runnable
from tests.manual import PAGES, Page
from tests.manual_checks import assert_commands_parse, assert_config_files_load
from tests.promises.program import RELEASED, is_in_the_changelog

RELEASED_PAGES = [Page(path) for path in sorted((RELEASED / "manual").glob("*.md"))]
RUN_TODAY = {block for page in PAGES for block in runnable(page)}


def names_a_removed_sweep(words):
    """Its upgrade step is in the changelog."""
    return words[:2] == ["stepward", "sweep"] and len(words) > 2 and is_in_the_changelog(words[2])


def blocks_to_run(page):
    """tests/end_to_end/test_docs.py runs those that the manual still has, but a block builds on the ones before it."""
    blocks = runnable(page)
    while blocks and blocks[-1] in RUN_TODAY:
        blocks.pop()
    return blocks


@pytest.mark.parametrize("page", RELEASED_PAGES, ids=str)
def test_its_commands_parse_and_its_config_files_load(page, tmp_path):
    assert_commands_parse(words for words in page.commands() if not names_a_removed_sweep(words))
    assert_config_files_load(page, tmp_path)


@pytest.mark.parametrize("page", list(filter(blocks_to_run, RELEASED_PAGES)), ids=str)
def test_an_example_that_the_manual_no_longer_has_still_runs(page, run_dir, tmp_path, stepward):
    prepare_checkout(tmp_path, run_dir)
    run_blocks(blocks_to_run(page), tmp_path, stepward)
