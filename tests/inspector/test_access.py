"""The inspector shows conversations, so nothing of it is served without the admin token."""

import os
import pty
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest

from foldline.server.inspector.token import admin_token, token_file
from foldline.settings import BadSetting, Settings, load_settings
from tests.agent import CLIENT, Agent
from tests.inspector.stored import TOKEN
from tests.process import Served
from tests.redis_server import wait_until

BEARER = {"authorization": f"Bearer {TOKEN}"}


@pytest.fixture(autouse=True)
def no_cookie_from_another_test():
    yield
    CLIENT.cookies.clear()


def test_no_page_is_served_without_the_token(start):
    home = f"{start(admin_token=TOKEN).origin}/foldline/"
    for path in ("", "archive", "sessions/abc", "sessions/abc/fold:abc?download"):
        for headers in ({}, {"authorization": b"Bearer \xe9"}, {"cookie": "a=b"}):
            response = CLIENT.get(home + path, headers=headers)
            assert response.status_code == 401 and "Sign in" in response.text, (path, headers)


def test_the_link_trades_the_token_for_a_cookie_that_only_the_inspector_gets(start):
    home = f"{start(admin_token=TOKEN).origin}/foldline/"
    for wrong in ("", TOKEN[:-1], "é"):
        assert CLIENT.get(home, params={"token": wrong}).status_code == 401

    response = CLIENT.get(home, params={"token": TOKEN})
    cookie = response.headers["set-cookie"]
    assert (response.status_code, response.headers["location"]) == (303, "/foldline/")
    assert {"HttpOnly", "Path=/foldline/", "SameSite=lax"} <= set(cookie.split("; "))
    assert TOKEN not in cookie

    inside = CLIENT.get(home)
    assert inside.status_code == 200
    assert inside.headers["cache-control"] == "no-store"
    assert "default-src 'none'" in inside.headers["content-security-policy"]
    other = start(admin_token=TOKEN + "2")
    assert CLIENT.get(f"{other.origin}/foldline/").status_code == 401


def test_nothing_under_the_inspectors_path_reaches_the_endpoint(start, endpoint):
    proxy = start(admin_token=TOKEN)
    paths = ["/foldline", "//foldline/", "/%66oldline/x", "/foldline/%0a", "/v1/foldline/"]
    paths += ["/foldline/../v1/models", "/foldline/v1/chat/completions", "/Foldline/"]
    for path in paths:
        for method, statuses in (("GET", (307, 404)), ("POST", (405,))):
            connection = HTTPConnection(proxy.origin.removeprefix("http://"))
            connection.request(method, path, headers=BEARER)
            assert connection.getresponse().status in statuses, path
            connection.close()
    assert endpoint.requests == endpoint.others == []


def test_workers_that_start_together_make_one_owner_only_token():
    with ThreadPoolExecutor(16) as workers:
        [token] = set(workers.map(admin_token, [Settings()] * 16))
    assert len(token) >= 32
    assert list(token_file().parent.iterdir()) == [token_file()]
    assert token_file().stat().st_mode & 0o777 == 0o600


def test_an_emptied_token_file_locks_the_inspector(start):
    admin_token(Settings())
    token_file().write_text("\n")
    assert CLIENT.get(f"{start().origin}/foldline/?token=").status_code == 403


def test_a_set_token_loses_its_line_break_and_a_short_one_is_refused():
    assert admin_token(load_settings(admin_token=f"{TOKEN}\n")) == TOKEN
    with pytest.raises(BadSetting, match=r"^setting admin_token: must have at least 16 char"):
        load_settings(admin_token="admin")


def test_with_nowhere_to_keep_a_token_agents_are_served_and_the_log_says_why(endpoint, tmp_path):
    (tmp_path / "data").write_text("a file, where the folder would be")
    with Served(tmp_path, endpoint.url) as proxy:
        assert Agent(proxy.ready().url).ask("Hello").text == "ok"
        assert CLIENT.get(f"{proxy.origin}/foldline/", headers=BEARER).status_code == 403
        assert "the inspector is locked: set FOLDLINE_ADMIN_TOKEN" in proxy.log


def test_a_log_names_the_tokens_file_and_never_the_token(endpoint, tmp_path):
    with Served(tmp_path, endpoint.url) as proxy:
        wait_until(lambda: str(token_file()) in proxy.log, 60)
        token = token_file().read_text().strip()
        assert CLIENT.get(f"{proxy.origin}/foldline/?token={token}").status_code == 303
        assert token not in proxy.log


def test_a_terminal_gets_a_link_that_signs_in(endpoint):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "foldline", "serve", "--port", "0", "--upstream", endpoint.url]
    with subprocess.Popen(command, stderr=terminal) as process, open(screen) as lines:
        os.close(terminal)
        try:
            link = next(filter(None, (re.match(r"inspector: (\S+)", line) for line in lines)))[1]
            assert CLIENT.get(link, follow_redirects=True).status_code == 200
        finally:
            process.kill()


def test_a_start_does_not_import_the_templates(endpoint):
    code = (
        "import sys, foldline.cli, foldline.server.app as app, foldline.settings as settings;"
        f"app.create_app(settings.Settings(upstream='{endpoint.url}'));"
        "sys.exit('jinja2' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
