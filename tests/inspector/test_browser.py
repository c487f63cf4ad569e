"""The inspector in a real Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.endpoint import call
from tests.inspector.stored import SMALL, TOKEN, line_of, read_one, settle
from tests.redis_server import require
from tests.runs import TASK, page, survey, surveyor

MARKUP = '</pre></title><script>document.title="ran"</script><img src="/leak"><b id="bold">'


@pytest.fixture(scope="module")
def browser():
    require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def tab(browser, endpoint):
    with browser.new_context() as context:
        tab, fetched, refused = context.new_page(), [], []
        tab.set_default_timeout(15_000)
        tab.on("request", lambda request: fetched.append(request.url))
        tab.on("console", lambda message: refused.extend(["CSP"] * ("Policy" in message.text)))
        yield tab
    assert all(url.startswith("http://127.0.0.1:") and "/foldline/" in url for url in fetched)
    assert refused == endpoint.others == []


def test_a_user_signs_in_and_follows_a_checkpoint_to_an_original(tab, start, endpoint, tmp_path):
    proxy = start(**SMALL)
    settle(proxy, [survey(surveyor(proxy), endpoint, range(16))], tmp_path / "foldline.db")

    tab.goto(f"{proxy.origin}/foldline/")
    tab.get_by_label("Admin token").fill(TOKEN)
    tab.get_by_role("button").click()
    tab.wait_for_url(f"{proxy.origin}/foldline/")
    assert tab.evaluate("document.cookie") == ""

    tab.get_by_role("link", name=TASK).click()
    tab.wait_for_selector("svg")
    checkpoints = [number for number, report in enumerate(proxy.reports) if report.checkpoints]
    assert tab.locator("svg circle.checkpoint").count() == len(checkpoints) > 1
    without, with_ = (tab.locator(f"polyline.{line}").bounding_box() for line in ("in", "sent"))
    assert without["height"] > 1.5 * with_["height"] > 0

    tab.locator("svg circle.checkpoint").first.click()
    originals, digest = tab.locator(".run > div").first, tab.locator(".run .after pre")
    assert digest.text_content() in [r.text for r in endpoint.requests[checkpoints[0]].results]
    assert line_of(1) in originals.text_content()
    assert digest.bounding_box()["x"] >= originals.bounding_box()["width"]

    tab.locator("summary", has_text='survey {"plot": 1}').get_by_role("link").click()
    with tab.expect_download() as download:
        tab.get_by_role("link", name="Download").click()
    assert download.value.path().read_text() == page(1)

    tab.get_by_role("link", name="Archive").click()
    tab.get_by_role("searchbox").fill(line_of(2).upper())
    tab.keyboard.press("Enter")
    tab.locator(".hits a").first.click()
    assert tab.locator(":target").text_content() == line_of(2) + "\n"


def test_archived_markup_and_half_a_character_stay_text(tab, start, endpoint, tmp_path):
    proxy = start(admin_token=TOKEN, window=100_000, inline_tokens=300)
    agent = surveyor(proxy, model=MARKUP, headers={"x-foldline-session": MARKUP})
    odd = f"{MARKUP} \ud83d \x1b[31m\n"
    endpoint.script(call("survey", plot=MARKUP))
    agent.ask()
    agent.results(odd + page(1, 200) + odd).ask()
    settle(proxy, [agent], tmp_path / "foldline.db")

    def check(*expected):
        tab.wait_for_load_state()
        assert tab.locator("script, #bold, main img").count() == 0
        assert all(text in tab.text_content("main") for text in (MARKUP, *expected))

    tab.goto(f"{proxy.origin}/foldline/?token={TOKEN}")
    check()
    tab.locator("td a").click()
    check("Context size")
    tab.locator("td a", has_text="Turn 2").click()
    check("In its place", r"\ud83d \x1b[31m")
    tab.locator("h3 a").click()
    check("Download", r"\ud83d \x1b[31m")
    tab.get_by_role("link", name="Archive").click()
    tab.get_by_role("searchbox").fill(MARKUP)
    tab.keyboard.press("Enter")
    assert tab.locator("mark").text_content() == MARKUP
    check()


def test_it_follows_the_colour_scheme_and_fits_a_phone(tab, start, endpoint, tmp_path):
    proxy = start(admin_token=TOKEN, window=100_000, inline_tokens=300)
    settle(proxy, [read_one(surveyor(proxy), endpoint, page(1, 200))], tmp_path / "foldline.db")
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.goto(f"{proxy.origin}/foldline/?token={TOKEN}")
    for link in (TASK, "Turn 2"):
        tab.locator("td a", has_text=link).click()
        tab.wait_for_load_state()
        assert tab.evaluate("document.documentElement.scrollWidth") <= 390

    def red_of_the_page(scheme):
        tab.emulate_media(color_scheme=scheme)
        return int(
            tab.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0]
        )

    assert red_of_the_page("dark") < 50 and red_of_the_page("light") > 200
