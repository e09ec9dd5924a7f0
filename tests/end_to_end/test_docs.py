import pytest

from tests.end_to_end.pages import prepare_checkout, run_blocks, runnable
from tests.manual import PAGES


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=str)
def test_the_page_runs(page, run_dir, tmp_path, stepward):
    prepare_checkout(tmp_path, run_dir)
    run_blocks(runnable(page), tmp_path, stepward)
