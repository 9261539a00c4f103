"""A search for a statement or a function lists its own section first."""

import pytest
from playwright.sync_api import expect

# Every numbered statement in the text of arXiv:2306.16272 that the book follows.
STATEMENT_NUMBERS = {
    "Lemma": ["2.2", "2.12", "3.2", "3.3", "3.5", "5.1", "A.1", "A.2", "A.3"],
    "Proposition": ["2.4", "2.11", "2.13", "3.1", "3.4", "4.2", "4.3", "B.1", "B.2", "B.3"],
    "Theorem": ["2.5", "2.6", "2.7", "2.8"],
    "Remark": ["2.9", "2.10", "5.2"],
    "Figure": ["1", "2", "3", "4", "5"],
}
STATEMENT_ANCHORS = {
    f"{kind} {number}": f"check-{kind}-{number}".lower().replace(".", "-")
    for kind, numbers in STATEMENT_NUMBERS.items()
    for number in numbers
}
OTHER_ANCHORS = {
    # These remarks make no claim to test. "2.1" must not match 2.10.
    "Remark 2.1": "remark-2-1",
    "Remark 2.3": "remark-2-3",
    "Remark 4.1": "remark-4-1",
    "thm 2.8": "check-theorem-2-8",
    "Prop. B.2": "check-proposition-b-2",
    "proof of lemma 5.1": "check-lemma-5-1",
    "2.13": "check-proposition-2-13",
    "(2.13)": "equation-2-13",
    "equation (2.16)": "check-equation-2-16",
    "Assumption A1": "check-assumption-a1",
    "assumption I_w": "assumption-iw",
    "cf_distance": "fsdelib.cf_distance",
}
# Runs a search as the form does, but without reloading the page or fetching excerpts.
GET_FIRST_RESULT_ANCHOR = """query => {
    DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = false;
    document.getElementById("search-results").replaceChildren();
    Search.performSearch(query);
    return document.querySelector("#search-results li a")?.hash.slice(1);
}"""


def test_first_result_is_the_named_statement(page, site_url):
    expected = STATEMENT_ANCHORS | OTHER_ANCHORS
    page.goto(f"{site_url}search.html")
    actual = {query: page.evaluate(GET_FIRST_RESULT_ANCHOR, query) for query in expected}
    assert actual == expected


@pytest.mark.parametrize(
    ("query", "expected_url"),
    [
        ("Lemma 5.1", "notebooks/08_lemma_5_1.html#check-lemma-5-1"),
        ("cf_distance", "book/api.html#fsdelib.cf_distance"),
    ],
)
def test_search_box_leads_to_the_section(page, site_url, query, expected_url):
    page.goto(f"{site_url}book/index.html")
    page.locator(".search-button-field:visible").click()
    page.keyboard.type(query)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{site_url}search.html?q=*")
    expect(page.locator("#search-results p.context").first).to_be_visible()
    page.locator("#search-results li a").first.click()
    expect(page).to_have_url(site_url + expected_url)
