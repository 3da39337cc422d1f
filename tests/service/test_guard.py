import re
import stat

import pytest
from service.grid_shop import COLA
from service.running import Client, ok

from mmdet_aco import InputError
from mmdet_aco.service.tokens import Tokens

# Written out, so that a new route fails here until someone has decided who may call it.
CASHIERS_MAY_CHANGE = {
    ("post", "/v1/baskets"),
    *((method, f"/v1/baskets/{{id}}/{part}") for method in ("put", "delete") for part in ("sale", "void")),
}
MANAGERS_ALONE_MAY_READ = {"/v1/cutouts/{id}"}


def routes(service):
    """Each route of the schema, with a path that fits it."""
    paths = ok(service.get("/openapi.json"))["paths"]
    for template, operations in paths.items():
        path = re.sub(r"\{\w+\}", "1", template.replace("{source}", "added"))
        yield from ((method, template, path, operation) for method, operation in operations.items())


def test_every_route_but_health_needs_a_token(shared):
    walked = list(routes(shared))
    assert len(walked) >= 20
    with Client(shared.url, shared.token[:-1]) as mistaken:
        for method, template, path, operation in walked:
            for client in (shared.stranger, mistaken):
                assert client.request(method, path, json={}).status_code == (200 if path == "/health" else 401), (
                    template
                )
            assert bool(operation.get("security")) == (path != "/health")
    for path in ("/openapi.json", "/", "/products", "/status", "/static/till.js", "/docs", "/health/../v1/lanes"):
        answer = shared.stranger.get(path)
        assert (answer.status_code, answer.headers["www-authenticate"]) == (401, "Bearer")
    assert shared.stranger.get(f"/v1/lanes?token={shared.token}").status_code == 401


def test_a_cashier_can_change_baskets_and_nothing_else(shared):
    before = ok(shared.get("/v1/products"))
    for method, template, path, operation in routes(shared):
        may = template not in MANAGERS_ALONE_MAY_READ if method == "get" else (method, template) in CASHIERS_MAY_CHANGE
        status = shared.cashier.request(method, path, json={"name": "Free", "price": "0.01"}).status_code
        assert status in ((200, 404, 422) if may else (403,)), (method, template)
        assert ("403" in operation["responses"]) != may
        assert shared.request(method, path, json=[]).status_code in (200, 404, 422)
    assert ok(shared.get("/v1/products")) == before


def test_signing_in_gives_a_session_of_that_role_and_not_the_token(shared):
    with Client(shared.url) as browser:
        assert browser.post("/sign-in", data={"token": "guess"}).status_code == 401
        answer = browser.post("/sign-in", data={"token": shared.cashier.token, "page": "//elsewhere.invalid"})
        cookie = answer.headers["set-cookie"]
        assert (answer.status_code, answer.headers["location"]) == (303, "/")
        assert ("HttpOnly" in cookie, "SameSite=strict" in cookie, shared.cashier.token in cookie) == (
            True,
            True,
            False,
        )
        assert browser.change(COLA, price="0.01").status_code == 403
        browser.post("/sign-out")
        assert browser.get("/v1/lanes").status_code == 401


def test_a_session_ends_with_its_time_or_its_token():
    tokens = Tokens("m" * 16, "c" * 16)
    session = tokens.session("manager")
    assert tokens.role_of_session(session) == "manager"
    assert Tokens("n" * 16, "c" * 16).role_of_session(session) is None
    for bad in (tokens.session("manager", seconds=-5), "9" + session, "", ".", "é.é"):
        assert tokens.role_of_session(bad) is None


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.invalid"},
        {"Origin": "null"},
        {"Origin": "http://["},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_other_sites_pages_are_refused_even_with_a_token(shared, headers):
    for method, path in (("get", "/v1/products"), ("options", "/v1/baskets"), ("post", "/sign-in")):
        answer = shared.request(method, path, headers=headers)
        assert answer.status_code == 403
        assert "access-control-allow-origin" not in answer.headers
    assert shared.get("/v1/products", headers={"Origin": shared.url}).status_code == 200
    assert shared.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}).status_code == 200


def test_tokens_are_made_once_for_their_owner_unless_they_are_given(tmp_path, monkeypatch):
    monkeypatch.setenv("MMDET_ACO_TOKEN", "the-managers-own-token")
    monkeypatch.delenv("MMDET_ACO_CASHIER_TOKEN", raising=False)
    assert Tokens.of(tmp_path).role_of("the-managers-own-token") == "manager"
    (file,) = tmp_path.iterdir()
    assert (file.name, stat.S_IMODE(file.stat().st_mode)) == ("cashier.token", 0o600)
    made = file.read_text().strip()
    assert Tokens.of(tmp_path).role_of(made) == "cashier"
    monkeypatch.setenv("MMDET_ACO_TOKEN", made)
    with pytest.raises(InputError, match="must differ"):
        Tokens.of(tmp_path)
    monkeypatch.setenv("MMDET_ACO_TOKEN", "")
    assert Tokens.of(tmp_path).role_of("") is None


def test_a_large_json_body_is_refused(shared):
    assert shared.post("/v1/products", json={"name": "x" * 300_000}).status_code == 413
    assert shared.stranger.post("/sign-in", data={"token": "x" * 300_000}).status_code == 413
