"""Each page of the built book renders on a desktop and on a phone, and its controls work."""

import re
from functools import cache
from urllib.parse import unquote, urldefrag, urlsplit

import pytest
from playwright.sync_api import expect

from tooling import BOOK_DIRECTORY, list_notebooks

SOURCES = [*sorted(BOOK_DIRECTORY.glob("*.md")), *list_notebooks()]
PHONE_VIEWPORT = {"width": 390, "height": 844}
# TeX, a fence, a label or a role.
MARKUP = re.compile(r".{0,30}(?:\$|:::|\\[a-z]{2}|\([\w-]+\)=|\{[a-z]+:[a-z]+\}).{0,30}")

# The text of the article outside code and mathematics, where no markup should remain.
GET_PROSE = """article => {
    const copy = article.cloneNode(true);
    copy.querySelectorAll("pre, code, .math, script, style").forEach(node => node.remove());
    return copy.textContent;
}"""
# The theme gives the article its own scrollbar, so measure it as well as the page.
GET_OVERFLOW_WIDTH = """() => Math.max(
    ...[...document.querySelectorAll("html, .bd-article-container, .bd-article")]
        .map(box => box.scrollWidth - box.clientWidth)
)"""
# Content is lost if it extends beyond an ancestor that clips it, unless the nearest such ancestor
# scrolls sideways and shows a cue. Formulas are measured by their parts, which can leave their box.
FIND_CLIPPED_CONTENT = """() => {
    const TOLERANCE_PX = 2;
    const isClipped = element => {
        const parts = element.matches("mjx-math") ? element.children : [element];
        const boxes = [...parts].map(part => part.getBoundingClientRect()).filter(box => box.width);
        let isScrollable = false;
        for (let parent = element.parentElement; parent; parent = parent.parentElement) {
            const style = getComputedStyle(parent);
            const limit = parent.getBoundingClientRect();
            const exceeds = (start, end) => boxes.some(box =>
                box[start] < limit[start] - TOLERANCE_PX || box[end] > limit[end] + TOLERANCE_PX);
            if (style.overflowY === "hidden" && exceeds("top", "bottom")) return true;
            if (!isScrollable && style.overflowX !== "visible" && exceeds("left", "right")) {
                const cue = parent.previousElementSibling;
                isScrollable = style.overflowX === "auto" && cue?.matches(".scroll-cue")
                    && cue.checkVisibility();
                if (!isScrollable) return true;
            }
        }
        return false;
    };
    return [...document.querySelectorAll(".bd-article :is(mjx-math, table)")]
        .filter(isClipped)
        .map(element => element.parentElement.textContent.slice(0, 60));
}"""
GET_FONT_SIZE = "node => parseFloat(getComputedStyle(node).fontSize)"


def wait_until_rendered(page):
    page.evaluate("""async () => {
        await window.MathJax?.startup?.promise;
        await document.fonts.ready;
        // A resize is observed in one frame, and its scroll cue appears in the next.
        for (let frame = 0; frame < 4; frame++) await new Promise(requestAnimationFrame);
    }""")


def open_on_phone(page, url):
    page.set_viewport_size(PHONE_VIEWPORT)
    page.goto(url)
    wait_until_rendered(page)


@cache
def read_anchors(path):
    return set(re.findall(r'\sid="([^"]+)"', path.read_text(encoding="utf-8")))


def is_broken_link(link, site_url, html_directory):
    """Return whether a link to the book's own host misses its file or its anchor."""
    if urlsplit(link).netloc != urlsplit(site_url).netloc:
        return False
    url, anchor = urldefrag(link)
    target = html_directory / unquote(urlsplit(url.removeprefix(site_url)).path)
    if not url.startswith(site_url) or not target.is_file():
        return True
    return bool(anchor) and unquote(anchor) not in read_anchors(target)


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
def test_page_renders_without_errors(page, site_url, html_directory, source):
    def evaluate_all(selector, expression):
        return page.locator(selector).evaluate_all(f"nodes => nodes.map(node => {expression})")

    page.goto(f"{site_url}{source.parent.name}/{source.stem}.html")
    evaluate_all("details", "node.open = true")
    wait_until_rendered(page)
    links = set(evaluate_all("a[href]", "node.href"))
    images = evaluate_all("img", "[node.src, node.naturalWidth]")
    errors = {
        "not typeset": evaluate_all(".math:not(:has(mjx-container))", "node.textContent"),
        "TeX errors": evaluate_all("mjx-merror", "node.dataset.mjxError"),
        "markup in the text": MARKUP.findall(page.locator(".bd-article").evaluate(GET_PROSE)),
        "broken links": [link for link in links if is_broken_link(link, site_url, html_directory)],
        "broken images": [url for url, width in images if not width],
        "no download link": f"{site_url}_sources/{source.parent.name}/{source.name}" not in links,
        "desktop overflow": page.evaluate(GET_OVERFLOW_WIDTH),
        "clipped on a desktop": page.evaluate(FIND_CLIPPED_CONTENT),
    }
    page.set_viewport_size(PHONE_VIEWPORT)
    wait_until_rendered(page)
    errors["phone overflow"] = page.evaluate(GET_OVERFLOW_WIDTH)
    errors["clipped on a phone"] = page.evaluate(FIND_CLIPPED_CONTENT)
    assert {name: error for name, error in errors.items() if error} == {}


@pytest.mark.parametrize(
    "style",
    [
        ".scroll-cue { display: none }",
        ".bd-article span.math { display: inline-flex !important; overflow: hidden !important;"
        " max-width: 3em } mjx-math { white-space: nowrap !important }",
    ],
    ids=["no scroll cue", "clipped inline formula"],
)
def test_clipping_check_detects_a_faulty_style(page, site_url, style):
    open_on_phone(page, f"{site_url}notebooks/09_sharp_step.html")
    page.add_style_tag(content=style)
    assert page.evaluate(FIND_CLIPPED_CONTENT)


def test_root_url_redirects_to_the_front_page(page, site_url):
    page.goto(site_url)
    expect(page).to_have_url(f"{site_url}book/index.html")
    expect(page.locator("div.math mjx-container").first).to_be_visible()
    expect(page.locator("figure img").first).to_be_visible()


@pytest.mark.parametrize("width", [PHONE_VIEWPORT["width"], 768, 1280])
def test_heading_size_decreases_with_level(page, site_url, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{site_url}notebooks/06_oracle_estimator.html")
    h1, h2, h3, paragraph = (
        page.locator(f".bd-article section > {tag}").first.evaluate(GET_FONT_SIZE)
        for tag in ("h1", "h2", "h3", "p")
    )
    assert h1 > h2 > h3 > paragraph


def test_chapter_menu_opens_on_a_phone(page, site_url):
    open_on_phone(page, f"{site_url}book/index.html")
    page.locator("button.primary-toggle:visible").click()
    page.get_by_role("link", name="Bibliography").click()
    expect(page).to_have_url(f"{site_url}book/bibliography.html")


def test_contents_drawer_closes_at_the_chosen_section(page, site_url):
    open_on_phone(page, f"{site_url}notebooks/09_sharp_step.html")
    page.locator("button.secondary-toggle:visible").click()
    drawer = page.locator("#pst-secondary-sidebar-modal")
    drawer.get_by_role("link", name="Exercises").click()
    expect(drawer).to_be_hidden()
    expect(page.get_by_role("heading", name="Exercises")).to_be_in_viewport()


def test_tap_enlarges_a_figure(page, site_url):
    open_on_phone(page, f"{site_url}notebooks/09_sharp_step.html")
    page.locator("figure img").first.click()
    dialog = page.get_by_role("dialog", name="Enlarged figure")
    assert dialog.locator("img").bounding_box()["width"] > 2 * PHONE_VIEWPORT["width"]
    dialog.get_by_role("button", name="Close").click()
    expect(dialog).to_have_count(0)


def test_download_button_saves_the_plain_notebook(page, site_url):
    page.goto(f"{site_url}notebooks/01_quick_start.html")
    page.get_by_role("button", name="Download this page").hover()
    with page.expect_download() as download:
        page.get_by_role("link", name=".ipynb").click()
    text = download.value.path().read_text(encoding="utf-8")
    assert "print_value(" in text
    assert "{glue:" not in text
