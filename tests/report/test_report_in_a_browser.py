"""Reports opened from disk in headless Chromium."""

import shutil

import pytest

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
KINDS = ["analysis", "posterior", "awkward", "long"]


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_QUIET)


@pytest.fixture
def tab(browser):
    page = browser.new_page()
    page.complaints, page.requests_seen = [], []
    page.on("console", lambda message: page.complaints.append(message.text))
    page.on("pageerror", lambda error: page.complaints.append(str(error)))
    page.on("dialog", lambda dialog: (page.complaints.append("a dialog"), dialog.dismiss()))
    page.on("request", lambda request: page.requests_seen.append(request.url))
    yield page
    page.close()


def _overflowing(tab, selector):
    return tab.eval_on_selector_all(
        selector, "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).length"
    )


@pytest.mark.parametrize("kind", KINDS)
def test_it_opens_with_no_error_and_no_request_and_fits_a_phone_and_a_sheet(tab, reports, kind):
    address = reports[kind].path.as_uri()
    tab.set_viewport_size({"width": 360, "height": 740})
    tab.goto(address)
    tab.eval_on_selector_all("details", "all => all.forEach(fold => fold.open = true)")

    widths = tab.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth)")
    assert len(widths) == len(reports[kind].figures) >= 4 and min(widths) > 0
    assert tab.eval_on_selector_all("nav a", "all => all.every(link => document.querySelector(link.hash))")
    assert tab.locator("script, link[rel=stylesheet], iframe").count() == 0
    assert _overflowing(tab, "html") == 0

    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": 673, "height": 990})  # A4 within the margins
    assert _overflowing(tab, "html, .scrolls") == 0

    assert tab.complaints == []
    assert [url for url in tab.requests_seen if not url.startswith("data:")] == [address]


def test_what_is_folded_on_the_screen_is_printed(tab, reports):
    tab.goto(reports["long"].path.as_uri())
    shown = "all => all.filter(panel => panel.checkVisibility()).length"
    assert tab.eval_on_selector_all(".gallery figure", shown) == 10
    tab.emulate_media(media="print")
    assert tab.eval_on_selector_all(".gallery figure", shown) == 210


def test_the_watch_on_errors_and_requests_would_notice_one(tab, tmp_path):
    (page := tmp_path / "broken.html").write_text('<img src="absent.png"><script>nothing()</script>')
    tab.goto(page.as_uri())
    assert (tmp_path / "absent.png").as_uri() in tab.requests_seen
    assert any("nothing" in complaint for complaint in tab.complaints)
