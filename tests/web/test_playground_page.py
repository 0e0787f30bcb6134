import pytest
from playwright.sync_api import expect


def column(page, name):
    return page.locator("article", has=page.get_by_role("heading", name=name, exact=True))


def test_the_slider_moves_the_samples_the_figures_and_the_point(visit, playground, text_run):
    page = visit(playground)
    own, seen = column(page, "text"), []
    for temperature in 1.0, 0.45:
        page.get_by_label("Temperature").first.fill(f"{temperature:g}")
        expect(own.locator("li .text")).to_have_text(text_run.generate(3, temperature=temperature, seed=0))
        expect(page.locator("figure").first).to_contain_text("Each dot")
        point = page.locator("circle.current").first
        seen.append(
            (float(point.get_attribute("cx")), float(own.locator("dd").nth(1).inner_text().split()[0]))
        )
    (warm_place, warm_self_bleu), (cold_place, cold_self_bleu) = seen
    assert cold_place < warm_place
    assert cold_self_bleu > warm_self_bleu
    page.get_by_role("button", name="Other samples").click()
    expect(own.locator("li .text")).to_have_text(text_run.generate(3, temperature=0.45, seed=1))


def test_markup_stays_text_and_copies_are_marked(visit, playground, markup_run):
    page = visit(playground)
    page.get_by_label("Texts").fill("50")
    page.get_by_role("button", name="Write").click()
    own, texts = column(page, "<i>markup"), markup_run.generate(50, seed=0)
    expect(own.locator("li .text")).to_have_text(texts)
    marked = [bool(item.locator(".tag").count()) for item in own.locator("li").all()]
    held_out = {*markup_run.held_out.valid, *markup_run.held_out.test}
    assert any(marked)
    assert [mark for mark, text in zip(marked, texts, strict=True) if text in held_out] == [False] * sum(
        text in held_out for text in texts
    )
    page.locator("#prompt").fill("<script>window.hit=1</script>")
    page.get_by_role("button", name="Write").click()
    expect(own.locator("li").first).to_contain_text("<script>window.hit=1</script>")
    assert page.evaluate("[window.hit, document.querySelectorAll('main :is(img, b, i, script)').length]") == [
        None,
        0,
    ]


def test_a_post_gets_replies_and_the_verdicts_probabilities(visit, playground, trained):
    page, post = visit(playground), "I stole my aunt cake"
    own = column(page, "bart")
    expect(own).to_contain_text("Type one")
    page.locator("#prompt").fill(post)
    page.locator("#prompt").press("Control+Enter")
    label, probabilities = trained("bart").verdicts([post])[0]
    expect(own.locator(".chosen")).to_have_text(label)
    assert float(own.get_by_label(label).get_attribute("value")) == pytest.approx(probabilities[label])
    page.locator("#verdict").select_option("ESH")
    expect(own.locator("li").first).to_contain_text("ESH")
    page.get_by_role("button", name="Measure the curve").click()
    expect(page.locator("circle.current")).to_have_count(3)


def test_busy_error_and_empty_states_on_a_phone(visit, playground):
    page, held = visit(playground, phone=True), []
    own = column(page, "text")
    expect(own.locator("li")).to_have_count(3)
    expect(page.locator("figure").first).to_contain_text("Each dot")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.route("**/api/samples", lambda route: held.append(route))
    page.get_by_role("button", name="Other samples").tap()
    expect(own).to_contain_text("Writing…")
    while len(held) < 2:
        page.wait_for_timeout(10)
    for route in held:
        route.abort()
    expect(own.get_by_role("alert")).to_contain_text("cannot be reached")
    page.unroute("**/api/samples")
    own.get_by_role("button", name="Try again").tap()
    expect(own.locator("li")).to_have_count(3)
    for box in page.get_by_role("checkbox").all():
        box.uncheck()
    expect(page.get_by_text("Choose a run to see its texts.")).to_be_visible()
