"""The three pages in Chromium."""

import re
import shutil

import pytest
from service.grid_shop import (
    APPLE,
    CODES,
    COLA,
    CORN,
    CREAM,
    GUM,
    SOAP,
    TEA,
    TEA_BACK,
    counter_with,
    packshot,
    photo_of,
)
from service.running import eventually, ok

from mmdet_aco.io.photos import encode_photo, write_photo

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)

pytestmark = pytest.mark.xdist_group("browser")
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
MARKUP = "<img src=x onerror=alert(1)> & a_b 'ünï' \"çödé\""


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium, which .ci/run installs")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Signs in to a page. No page may raise an error, break its own policy, or fetch from elsewhere."""
    contexts, faults = [], []

    def visit(client, path="/", device=DESKTOP):
        contexts.append(browser.new_context(locale="en-GB", **device))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(client.url) or faults.append(request.url))
        page.goto(client.url + path)
        page.get_by_label("Token").fill(client.token)
        button(page, "Sign in").click()
        expect(button(page, "Sign out")).to_be_visible()
        page.wait_for_load_state()
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


def button(page, name):
    return page.get_by_role("button", name=name)


def choose(page, name, photo):
    with page.expect_file_chooser() as chooser:
        button(page, name).click()
    chooser.value.set_files({"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": photo})


def latest(service):
    return ok(service.get("/v1/baskets"))["baskets"][0]


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


def test_a_cashier_settles_a_doubt_with_one_tap_on_a_phone_and_can_undo(service, visit):
    page = visit(service.cashier, device=PHONE)
    choose(page, "Use a photo", b"no photo")
    expect(page.locator("#toast")).to_contain_text("not a photo")
    choose(page, "Use a photo", photo_of(TEA_BACK, COLA, COLA))
    expect(page.locator(".box")).to_have_count(3)
    expect(page.locator(".box.doubt")).to_have_count(1)
    expect(button(page, "Check 1 item first")).to_be_disabled()
    expect(page.locator(".choice img").first).to_have_js_property("complete", True)
    assert page.locator(".choice img").first.evaluate("image => image.naturalWidth") > 0
    assert fits(page)

    (doubtful,) = (item for item in latest(service)["items"] if item["doubts"])
    photo, box = (page.locator(part).bounding_box() for part in ("#photo", ".box.doubt"))
    corner = [(box[axis] - photo[axis]) * 384 / photo["width"] for axis in "xy"]
    assert corner == pytest.approx(doubtful["box"][:2], abs=1)

    chosen = next(name for name in doubtful["alternatives"] if name != COLA)
    page.locator(".choice", has_text=chosen).tap()
    button(page, "Confirm").tap()
    expect(page.locator("#notice")).to_contain_text("The till has learnt from 3 items")
    sale = latest(service)["sale"]
    assert sale["counts"] == {COLA: 2, chosen: 1}
    expect(page.get_by_label("Total")).to_have_text(sale["total"])
    button(page, "Undo").tap()
    button(page, "Void").and_(page.locator("#void")).tap()
    expect(page.locator("#state")).to_have_text("Void")
    assert latest(service)["state"] == "void"


def test_a_cashier_works_a_camera_lane_by_keyboard_and_scanner(start, visit, tmp_path):
    write_photo(tmp_path / "photos/1.png", counter_with(APPLE, CORN, TEA_BACK))
    service = start(cameras={"1": str(tmp_path / "photos")})
    page = visit(service.cashier)
    total = page.get_by_label("Total")
    expect(page.get_by_alt_text("The counter")).to_be_visible()
    page.keyboard.press("F2")
    button(page, "Other").click()
    page.keyboard.type("blueb\n")
    expect(total).to_have_text("8.95")

    page.keyboard.type(f"{CODES[COLA][1]}\n{CODES[COLA][1]}\n")
    expect(total).to_have_text("13.15")
    page.keyboard.type(f"{CODES[COLA][1][:-1]}\n")
    expect(page.locator("#toast")).to_contain_text("No product has")
    page.keyboard.type("gum")
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_count(1)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    button(page, f"One less {CORN}").click()
    button(page, f"One more {APPLE}").click()
    expect(total).to_have_text("12.00")
    page.keyboard.press("F9")
    expect(page.locator("#state")).to_have_text("Sold")
    assert latest(service)["sale"]["counts"] == {APPLE: 2, TEA: 1, COLA: 2, GUM: 1}

    # The page keeps up with a point-of-sale system on the same lane.
    basket = service.bill(SOAP, lane="1")
    expect(total).to_have_text("1.45")
    service.sell(basket, {SOAP: 2})
    expect(total).to_have_text("2.90")
    service.sell(basket, {SOAP: 3})
    expect(total).to_have_text("4.35")
    for name, price in ((APPLE, "1.80"), (COLA, "2.10")):  # It need not report a sale.
        service.bill(name, lane="1")
        expect(total).to_have_text(price)


def test_what_the_cashier_sees_is_what_is_sold_however_slow_the_link(service, visit):
    service.bill(SOAP, lane="1")
    service.bill(TEA_BACK, COLA)
    page, held = visit(service.cashier), []
    page.get_by_label("Lane").select_option("uploads")
    page.locator("#recent button", has_not_text="1.45").click()
    button(page, "Other").click()
    button(page, f"One more {COLA}").click()
    expect(page.locator("#count")).to_have_text("3 items")
    page.keyboard.type("blueb\n")
    expect(page.get_by_label("Total")).to_have_text("7.45")

    page.route(re.compile("/lookup|/sale"), lambda route: held.append(route))
    page.keyboard.type(f"{GUM}\n")
    page.keyboard.press("F9")
    expect(page.locator("#toast")).to_contain_text("Confirm again")
    eventually(lambda: page.evaluate("true") and held).pop().continue_()
    expect(page.get_by_label("Total")).to_have_text("8.40")
    page.keyboard.press("F9")
    button(page, f"One less {COLA}").click()
    eventually(lambda: page.evaluate("true") and held).pop().continue_()
    expect(page.locator("#state")).to_have_text("Sold")
    assert latest(service)["sale"]["total"] == page.get_by_label("Total").inner_text() == "8.40"


def test_a_manager_adds_prices_renames_and_retires_and_names_stay_text(service, visit):
    page = visit(service, "/products")
    expect(page.locator(".product")).to_have_count(6)
    button(page, "Add product").click()
    choose(page, "From a packshot", encode_photo(packshot(CREAM)))
    expect(page.get_by_alt_text("Not saved yet")).to_have_count(1)
    choose(page, "From the counter", photo_of(CREAM))
    expect(page.get_by_alt_text("Not saved yet")).to_have_count(2)
    page.get_by_label("Name", exact=True).fill(SOAP)
    page.get_by_label("Price").fill("4,50")
    button(page, "Save").last.click()
    expect(page.get_by_role("alert")).to_contain_text("already means")
    page.get_by_label("Name", exact=True).fill(MARKUP)
    button(page, "Save").last.click()
    expect(page.locator(".product strong").first).to_have_text(MARKUP)
    assert [len(service.product(MARKUP)["photos"]), service.bill(CREAM)["total"]] == [2, "4.50"]

    page.get_by_label("Search").fill("gum")
    expect(page.locator(".product")).to_have_count(1)
    page.locator(".product").click()
    page.get_by_label("Name", exact=True).fill("Grape gum 10s")
    page.get_by_label("Price").fill("1.05")
    page.keyboard.press("Enter")
    expect(page.locator(".product")).to_contain_text("Grape gum 10s1.05")
    page.locator(".product").click()
    button(page, "Retire").click()
    expect(page.get_by_text("No product matches")).to_be_visible()
    assert service.product("Grape gum 10s")["retired"]

    service.sell(service.bill(CREAM), {COLA: 1})
    page.get_by_role("link", name="Health").click()
    expect(page.locator("#corrected")).to_contain_text(MARKUP)
    page.goto(f"{service.url}/#{service.bill(CREAM)['id']}")
    expect(page.locator(".line strong")).to_have_text(MARKUP)
    assert page.locator("img[src=x]").count() == 0


def test_health_shows_figures_and_alarms_and_a_cashier_can_only_look(service, visit):
    service.sell(service.bill(COLA, SOAP, lane="1"), {COLA: 1})
    for _ in range(3):
        ok(service.post("/v1/baskets?lane=2", content=encode_photo(counter_with()[:, ::-1])))
    page = visit(service.cashier, "/status", PHONE)
    expect(page.locator("#alarms")).to_contain_text("Lane 2: camera moved")
    expect(page.locator("#figures strong")).to_have_text(["4", "25%", "100%", "1.45"])
    expect(page.locator("#by-lane tbody tr")).to_have_count(2)
    assert fits(page)
    page.get_by_label("Lane").select_option("2")
    expect(page.locator("#figures strong")).to_have_text(["3", "0%", "\u2013", "0.00"])

    page.get_by_role("link", name="Products").click()
    page.locator(".product").first.click()
    expect(page.get_by_label("Price")).to_be_disabled()
    assert (page.locator("#add, #save, #retire").count(), fits(page)) == (0, True)
    button(page, "Close").click()
    button(page, "Sign out").click()
    page.goto(service.url)
    expect(page.get_by_label("Token")).to_be_visible()
