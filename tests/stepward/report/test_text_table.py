from markdown_it import MarkdownIt

from stepward.report.text_table import TextTable, as_latex, as_markdown
from tests.stepward.report.html.folders import Page

TEXTS = [
    "a|b",
    "<script>x</script>",
    "*a* _b_ `c` ~~d~~",
    "[a](b) ![c](d)",
    "\\|&amp;$x$",
    "prm_weight=1",
    "a\n# b\x1b",
]


def test_text_stays_text_in_markdown():
    table = TextTable(TEXTS[1], ["Cell", TEXTS[0]], [[text, "1"] for text in TEXTS], TEXTS[2])
    page = Page(MarkdownIt().enable(["table", "strikethrough"]).render(as_markdown(table)))
    assert {tag for tag, _ in page.tags} == {"h2", "table", "thead", "tbody", "tr", "th", "td", "p"}
    assert all(f"{text} 1" in page.text for text in [*TEXTS[:-1], r"a\n# b\x1b"])


def test_text_stays_text_in_latex():
    table = TextTable("5% & up", ["Cell", "Difference"], [[r"[\input{x}]", "−1.5"], ["*a_b^c $#~--\n", "–"]])
    lines = as_latex(table).splitlines()
    assert r"\caption{5\% \& up.}" in lines
    assert r"{[}\textbackslash{}input\{x\}{]} & $-$1.5 \\" in lines
    assert r"{*}a\_b\textasciicircum{}c \$\#\textasciitilde{}-{}-\textbackslash{}n & -- \\" in lines
