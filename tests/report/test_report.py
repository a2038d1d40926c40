"""The report, in a real browser."""

import json
import re
import shutil
from argparse import Namespace

import numpy as np
import pandas as pd
import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from fastgibbs import (
    LDA,
    PLSI,
    CommentLDA,
    CorrelatedTopics,
    StructuralTopics,
    SupervisedLDA,
    Tokenizer,
    UnigramMixture,
    run_chains,
    topic_effects,
    write_report,
)
from fastgibbs.cli._topics.editing import _read_names
from fastgibbs.report._training import describe_training
from tests.texts import THEMES, speeches, themed_texts

MARKUP = "</script><!--<img src=x onerror=console.error(1)> {{ 7*7 }} &amp;"
TEXTS = [f"{MARKUP} {text} {'news ' * (n % 2)}" for n, text in enumerate(themed_texts())]


@pytest.fixture(scope="module")
def fitted():
    tokenizer = Tokenizer(max_df=0.6)
    tokens = tokenizer.fit_transform(TEXTS)
    return LDA(4, random_state=0).fit(tokens, tokenizer=tokenizer), tokens


@pytest.fixture(scope="module")
def report(fitted, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(*fitted, path, texts=TEXTS, ids=[f"{MARKUP}{n}" for n in range(60)], title=MARKUP)
    return path


@pytest.fixture(scope="module")
def browser():
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("It needs Chromium: apt-get install chromium chromium-driver")
    options = webdriver.ChromeOptions()
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, path, width=1300):
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.browser.get(path.as_uri())

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def texts(self, selector):
        return [element.text for element in self.all(selector)]

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def listed(self):
        return list(map(int, self.texts("#topics b")))

    def current(self):
        return int(re.match(r"Topic (\d+)", self.texts("#name")[0])[1])

    def words(self):
        return self.texts("#words .clipped")


@pytest.fixture
def page(browser, report):
    page = Page(browser)
    page.open(report)
    yield page
    assert not browser.get_log("browser")


def data_of(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text("utf-8"))[1])


def test_topics_are_listed_by_size_with_their_own_numbers(page, fitted):
    model, tokens = fitted
    sizes = [*map(len, tokens)] @ model.doc_topic_
    assert page.listed() == np.argsort(-sizes, kind="stable").tolist()
    for place, topic in enumerate(page.listed()):
        page.all("#topics button")[place].click()
        assert (page.current(), page.words()) == (topic, model.top_words(20)[topic])
        own = set(page.texts("mark.mark-0"))
        assert len(own) > 5
        assert any(own - {"news"} <= set(theme) and page.words()[1] in theme for theme in THEMES)


def test_the_slider_ranks_by_relevance(page, fitted):
    by_frequency = page.words()[:13]
    page.all("#relevance")[0].send_keys(Keys.LEFT * 8)
    assert page.words()[:13] == fitted[0].top_words(13, relevance=0.2)[page.current()] != by_frequency


def test_a_search_lists_the_topics_of_a_word(page, fitted):
    model, (box,) = fitted[0], page.all("#search")
    box.send_keys(" CREME")
    assert page.listed() == [model.topic_word_[:, model.vocabulary_["crème"]].argmax()]
    box.send_keys("<b>")
    assert not page.listed()
    assert "No topic has “CREME<b>”" in page.texts("#found")[0]
    box.send_keys(Keys.BACKSPACE * 20)
    assert len(page.listed()) == 4


def test_the_map_and_the_neighbours_lead_to_topics(page, fitted):
    roots = np.sqrt(fitted[0].topic_word_)
    nearest = np.argsort(-roots @ roots[page.current()])[1]
    page.all("#near button")[0].click()
    assert page.current() == nearest
    for topic in range(4):
        ActionChains(page.browser).click(page.all(f"#map [data-topic='{topic}']")[0]).perform()
        assert page.current() == topic


def test_the_keyboard_is_enough(page):
    order = page.listed()
    page.press(Keys.TAB, Keys.TAB, Keys.TAB, Keys.DOWN, Keys.DOWN)
    assert page.current() == order[2]
    page.press(Keys.TAB)
    assert page.browser.switch_to.active_element.get_attribute("id") == "relevance"
    page.press(Keys.TAB, Keys.TAB, Keys.ENTER)
    assert page.all("#search")[0].get_attribute("value") == page.words()[1]
    page.press(Keys.BACKSPACE * 20, "verd", Keys.ENTER)
    assert "verdict" in page.words()[:13]


def test_a_narrow_screen_does_not_scroll_sideways(page, report):
    page.open(report, width=320)
    page.all("#topics button")[1].click()
    assert page.browser.execute_script(
        "const e = document.documentElement; return e.scrollWidth <= e.clientWidth"
    )
    assert 0 <= page.browser.execute_script("return byId('name').getBoundingClientRect().top") < 400


def test_users_text_stays_text_and_nothing_is_fetched(page, report):
    assert page.browser.title == page.texts("h1")[0] == MARKUP
    assert all(MARKUP in text for text in page.texts("article h4, article p"))
    assert not page.all("img")
    assert "<img" not in report.read_text("utf-8")
    events = [json.loads(entry["message"])["message"] for entry in page.browser.get_log("performance")]
    urls = [
        event["params"]["request"]["url"]
        for event in events
        if event["method"] == "Network.requestWillBeSent"
    ]
    assert report.as_uri() in urls
    assert all(url.startswith(("file:", "data:", "chrome")) for url in urls)


@pytest.mark.parametrize(
    ("model", "X", "texts"),
    [
        (LDA(1, max_iter=1), [["only"]], ["Only \ud83d"]),
        (LDA(30, max_iter=20), [["<b>", "two words"], [], ["<b>"]], None),
        (PLSI(2, doc_topic_prior=0, topic_word_prior=0), np.array([[0.5, 0, 0], [0, 0, 2]]), None),
        (UnigramMixture(13, inference="em"), np.eye(3, dtype=int), None),
    ],
)
def test_odd_models_give_a_working_page(page, tmp_path, model, X, texts):
    write_report(model.set_params(random_state=0).fit(X), X, tmp_path / "odd.html", texts=texts)
    page.open(tmp_path / "odd.html")
    assert len(page.listed()) == model.n_components
    assert page.all("mark")
    assert "NaN" not in page.browser.page_source


def test_a_long_text_is_cut_to_the_passage_on_its_topic(fitted, tmp_path):
    model, text = fitted[0], "of the " * 500 + " ".join(THEMES[0]) + " and so on" * 10_000
    tokens = model.tokenizer_.transform([text])
    write_report(model, tokens, tmp_path / "long.html", texts=[text])
    (example,) = data_of(tmp_path / "long.html")["topics"][0]["examples"]
    assert [part for part in example["parts"] if isinstance(part, list)] == [
        [word, model.predict(tokens)[0]] for word in THEMES[0]
    ]
    assert sum(map(len, example["parts"])) < 800


def test_it_tells_a_settled_chain_from_a_climbing_one(fitted, tmp_path):
    model, tokens = fitted
    assert describe_training(model)["headline"] == "Converged"
    assert describe_training(LDA(4, max_iter=10).fit(tokens))["headline"] == "Not converged"
    cooling = LDA(4, max_iter=200, burn_in=200, temperature=(3, 1), random_state=0)
    with pytest.warns(Warning, match="burn_in"):
        cooling.fit(tokens)
    cooling._fit.run.schedule = cooling._fit.run.schedule.after_burn_in(20)
    assert "still rose" in cooling._shortfall()
    chains = run_chains(LDA(4, max_iter=60, random_state=0), tokens, n_chains=2)
    write_report(chains.models[0], tokens, tmp_path / "chains.html", chains=chains)
    assert "R-hat" in (tmp_path / "chains.html").read_text("utf-8")


def test_texts_must_match_the_documents(fitted, tmp_path):
    with pytest.raises(ValueError, match="texts must list one for each of the 60"):
        write_report(*fitted, tmp_path / "r.html", texts=TEXTS[1:])


def test_side_data_has_its_own_panels_and_stays_text(page, fitted, tmp_path):
    side = {"comments": [[["wow"]]] * 60, "commenters": [[f"{n % 4}{MARKUP}"] for n in range(60)]}
    model = CommentLDA(4, max_iter=60, random_state=0).fit(fitted[1], **side)
    write_report(model, fitted[1], path := tmp_path / "report.html")
    page.open(path, width=380)
    assert page.texts(".panel .clipped") == ["wow", *model.top_commenters()[page.current()]]
    assert page.browser.execute_script("return document.documentElement.scrollWidth") <= 380


@pytest.mark.parametrize("model", [SupervisedLDA, CorrelatedTopics])
def test_a_panel_of_topics_leads_to_them(page, fitted, tmp_path, model):
    model = model(4, max_iter=60, random_state=0).fit(fitted[1], np.arange(60) % 4)
    write_report(model, fitted[1], path := tmp_path / "report.html")
    page.open(path)
    values = model.coef_ if hasattr(model, "coef_") else model.correlation_[page.current()]
    page.all(".panel button")[-1].click()
    assert page.current() == values.argmin()


@pytest.mark.parametrize("has_texts", [True, False])
def test_mail_addresses_are_masked_unless_asked_for(has_texts, tmp_path):
    addresses = ["jo.secret@example.org", "secret@host", "sécret\uff20exämple.org"]
    texts = [f"From <{addresses[n % 3]}> {text}" for n, text in enumerate(themed_texts())]
    tokenizer = Tokenizer(extra_stop_words=["secret"])
    tokens = tokenizer.fit_transform(texts)
    model, path = LDA(4, max_iter=20).fit(tokens, tokenizer=tokenizer), tmp_path / "report.html"
    for masks in (True, False):
        given = {"texts": texts if has_texts else None, "ids": addresses * 20}
        write_report(model, tokens, path, **given, **({} if masks else {"mask_addresses": False}))
        examples = str([topic["examples"] for topic in data_of(path)["topics"]])
        assert ("cret" in examples, "•••@•••" in examples) == (not masks, masks)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The report of a model with a wording for each party, and its effects."""
    frame, path = speeches(), tmp_path_factory.mktemp("study") / "report.html"
    parties = np.where(frame.index >= 40, MARKUP, frame.party)
    covariates = {"party": pd.Categorical(parties, ["Democratic", MARKUP, "Republican"]), MARKUP: frame.date}
    tokens = Tokenizer().fit_transform(frame.text)
    model = StructuralTopics(5, content="party", max_iter=100, random_state=0).fit(
        tokens, covariates=covariates
    )
    model.name_topics({0: MARKUP}).merge_topics([3, 4])
    write_report(model, tokens, path, effects=(effects := topic_effects(model, tokens, covariates)))
    return model, effects, path


def test_the_differences_between_groups_are_drawn_and_lead_to_their_topics(page, study):
    model, effects, path = study
    page.open(path)
    for value in (MARKUP, "Republican"):
        Select(page.all(".overview select")[0]).select_by_visible_text(value)
        buttons = page.all(".overview .forest button")
        topics = [int(button.get_attribute("data-topic")) for button in buttons]
        rows = effects[effects.value == value].set_index("topic", drop=False).loc[topics]
        assert sorted(topics) == [0, 1, 2, 3]
        assert rows.estimate.diff().max() < 1e-3  # the page's figures are rounded, and so can tie
        figures = [
            float(text.split()[0].replace("\u2212", "-")) for text in page.texts(".overview .forest .note")
        ]
        np.testing.assert_allclose(figures, 100 * rows.estimate, rtol=0.06)
        assert len(page.all(".overview .more")) == (rows.low > 0).sum()
        assert np.diff([dot.rect["x"] for dot in page.all(".overview .dot")]).max() <= 0
    assert "than for Democratic" in page.texts(".overview .difference")[0]
    buttons[-1].click()
    assert page.current() == rows.topic.iloc[-1]
    assert page.texts(".own-effect .clipped") == [MARKUP, "Republican"]
    assert page.texts('.panel[data-kind="words"] .clipped') == ["Democratic", MARKUP, "Republican"]
    assert page.texts("#frex") == [", ".join(model.frex_words()[page.current()])]


@pytest.mark.parametrize("width", [360, 1300])
def test_change_over_time_is_drawn_for_every_topic(page, study, width):
    _, effects, path = study
    page.open(path, width)
    assert len(page.all(".curves polyline")) == 4
    page.all('.curves [data-topic="0"]')[0].click()
    assert page.texts("#name") == [f"Topic 0: {MARKUP}"]
    heights = np.array(
        [point.split(",") for point in page.all(".own-effect polyline")[0].get_attribute("points").split()],
        float,
    )[:, 1]
    top = float(page.texts(".own-effect .top")[0][:-1])
    own = effects[(effects.topic == 0) & (effects.covariate == MARKUP)]
    np.testing.assert_allclose((100 - heights) * top / 1e4, own.estimate, atol=0.001)
    assert page.texts(".own-effect .ticks span") == ["1975", "1980", "1985", "1990", "1995"]
    assert page.browser.execute_script("return document.documentElement.scrollWidth") <= width


def test_the_tree_has_the_models_order_and_coherence_claims_nothing_of_chance(page, fitted):
    leaves = [int(text.split()[0]) for text in page.texts("#tree button")]
    first_pair = fitted[0].topic_tree()[0, :2]
    assert sorted(leaves) == [0, 1, 2, 3]
    assert abs(leaves.index(first_pair[0]) - leaves.index(first_pair[1])) == 1
    assert len(page.all("#tree polyline")) == 3
    (facts,) = page.texts("#facts")
    assert f"{fitted[0].coherence(fitted[1], measure='c_v')[page.current()]:.2f} by c_v" in facts
    assert "chance" not in facts


def test_names_typed_into_the_report_are_saved_for_the_command(page, tmp_path):
    page.browser.execute_cdp_cmd(
        "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)}
    )
    page.all("#own-name")[0].send_keys(name := '=Tea; "milk", é')
    assert name in page.texts("#topics .clipped")
    page.all("#save-names")[0].click()
    WebDriverWait(page.browser, 20).until(lambda _: (tmp_path / "names.csv").exists())
    assert "'=Tea" in (tmp_path / "names.csv").read_text("utf-8")
    names = _read_names(Namespace(names=tmp_path / "names.csv", encoding="utf-8"))
    assert names == dict.fromkeys(range(4), "") | {page.current(): name}
