"""The names of languages, which of them some texts are in, and their words' stems."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from functools import cache

import snowballstemmer
import stopwordsiso

from fastgibbs.text._documents import Document, each_text
from fastgibbs.text._stop_words import ENGLISH
from fastgibbs.text._stream import Stream
from fastgibbs.text._words import normalize, places_beyond_ascii, without_addresses

_NAMES = """
af Afrikaans am Amharic ar Arabic az Azerbaijani be Belarusian bg Bulgarian bn Bengali br Breton bs Bosnian
ca Catalan cs Czech cy Welsh da Danish de German el Greek en English eo Esperanto es Spanish et Estonian
eu Basque fa Persian fi Finnish fr French ga Irish gl Galician gu Gujarati ha Hausa he Hebrew hi Hindi
hr Croatian hu Hungarian hy Armenian id Indonesian is Icelandic it Italian ja Japanese ka Georgian kk Kazakh
km Khmer kn Kannada ko Korean ku Kurdish la Latin lo Lao lt Lithuanian lv Latvian mk Macedonian ml Malayalam
mn Mongolian mr Marathi ms Malay my Burmese ne Nepali nl Dutch no Norwegian pa Punjabi pl Polish ps Pashto
pt Portuguese ro Romanian ru Russian si Sinhala sk Slovak sl Slovenian so Somali sq Albanian sr Serbian
st Sotho sv Swedish sw Swahili ta Tamil te Telugu th Thai tl Tagalog tr Turkish uk Ukrainian ur Urdu uz Uzbek
vi Vietnamese yo Yoruba zh Chinese zu Zulu
""".split()  # noqa: SIM905
NAMES = dict(zip(_NAMES[::2], _NAMES[1::2], strict=True))

# Varieties that share their function words with a language above. The first are the detector's own codes.
_VARIETIES = {
    "ary": "ar", "arz": "ar", "grc": "el", "hbo": "he", "nn": "no", "pcm": "en", "wuu": "zh", "yue": "zh",
    "an": "es", "ext": "es", "nb": "no",
}  # fmt: skip
_CODES = {name.lower(): code for code, name in NAMES.items()} | {code: code for code in NAMES} | _VARIETIES

# The detector reads this much of each text, of at least half this many texts.
SAMPLED_LETTERS, SAMPLED_TEXTS = 500, 512

# A further language counts if it has this share of the texts. One text in a few is too little to go by.
LEAST_SHARE, FEWEST_LETTERS = 0.05, 200

# The detector takes many texts in one of these for another.
_TWINS = [set(codes.split()) for codes in ("id ms", "bs hr sr", "mk sr", "es gl", "pt gl", "da no", "hi ne")]

# In English text, no other language's list of function words covers this share of the tokens.
# A few words such as "war" and "die" are in one by chance.
MOST_FOREIGN_SHARE, FEWEST_LISTED = 0.015, 3
LEAST_TELLING_SHARE = 1e-4  # rarer words add little to that


def read_language(language: object) -> str:
    """Codes with + between them, such as "de+fr", from codes or English names in any case."""
    given = language.replace(",", "+").split("+") if isinstance(language, str) else language
    if isinstance(given, Collection) and len(given) and all(isinstance(name, str) for name in given):
        codes = [_CODES.get(name.strip().lower().replace("_", "-").partition("-")[0]) for name in given]
        if all(codes):
            return "+".join(dict.fromkeys(map(str, codes)))
    raise ValueError(
        "language must be 'auto', a code or name such as 'de' or 'German', or several such as 'de+fr'; got "
        f"{language!r:.80}. The codes are {' '.join(NAMES)}."
    )


def describe(language: str) -> str:
    return " and ".join(NAMES.get(code, f"the language {code!r}") for code in language.split("+"))


class Sample:
    """The beginnings of texts at even steps through a stream of unknown length."""

    def __init__(self) -> None:
        self._documents, self._step, self._n_seen = list[Document](), 1, 0

    def taken_from(self, batches: Iterable[list[Document]]) -> Iterator[list[Document]]:
        """Passes the batches on."""
        for batch in batches:
            filled = list(filter(None, batch))
            self._documents += filled[-self._n_seen % self._step :: self._step]
            self._n_seen += len(filled)
            while len(self._documents) > SAMPLED_TEXTS:
                self._documents, self._step = self._documents[::2], 2 * self._step
            self._documents = [document[:SAMPLED_LETTERS] for document in self._documents]
            yield batch

    @property
    def texts(self) -> list[str]:
        return [text[:SAMPLED_LETTERS] for text in each_text(self._documents)]


def detect(texts: list[str], pieces: Stream) -> str:
    """The main language first. `texts` are a sample of those that were split into `pieces`."""
    english, foreign = _evidence(pieces)
    if foreign <= MOST_FOREIGN_SHARE:  # also for keywords, which have no function words of any language
        return "en"
    import py3langid  # its model takes most of a second to load, which English text is spared

    def language_of(text: str) -> str:
        code = py3langid.classify(text)[0]
        return _VARIETIES.get(code, str(code))

    # One short text is often taken for a related language, and a group of them seldom is.
    groups, letters = defaultdict[str, list[str]](list), Counter[str]()
    for text in map(without_addresses, map(normalize, texts)):
        groups[language_of(text)].append(text)
    n_texts = Counter[str]()
    for group in groups.values():
        code = language_of(" ".join(group))
        n_texts[code] += len(group)
        letters[code] += sum(map(len, group))
    del n_texts["zxx"]  # numbers and markup
    ranked = [code for code, _ in n_texts.most_common()] or ["en"]
    found = ["en"] if english > 2 * foreign else ranked[:1]  # the detector can be wrong on a few words
    for code in ranked:
        is_known = any(code in twins and twins.intersection(found) for twins in (*_TWINS, {code}))
        if n_texts[code] >= LEAST_SHARE * len(texts) and letters[code] >= FEWEST_LETTERS and not is_known:
            found.append(code)
    return "+".join(found)


@cache
def _foreign_lists() -> list[set[str]]:
    return [stopwordsiso.stopwords(code) for code in stopwordsiso.langs() - {"en"}]


def _evidence(pieces: Stream) -> tuple[float, float]:
    """The share of the tokens that are English function words, and the share that speak of another language:
    by being in its list, or by their letters."""
    shares = defaultdict[str, float](float)
    for piece, share in pieces.shares(LEAST_TELLING_SHARE):
        shares[piece.lower()] += share
    words = {word for word in shares if len(word) > 1}
    counts, beyond_ascii = pieces.counts, places_beyond_ascii(pieces.names)
    others = words - ENGLISH
    listed = map(others.intersection, _foreign_lists())
    by_list = (math.fsum(map(shares.__getitem__, found)) for found in listed if len(found) >= FEWEST_LISTED)
    by_letters = float(counts[beyond_ascii].sum() / max(counts[1:].sum(), 1))
    return math.fsum(map(shares.__getitem__, words & ENGLISH)), max([by_letters, *by_list])


def stems_of(words: list[str], language: str) -> list[str]:
    try:
        stemmer = snowballstemmer.stemmer(NAMES[language].lower().replace("sotho", "sesotho"))
    except KeyError:
        raise ValueError(
            f"Snowball has no stemmer for {describe(language)}. Leave stemming out, or name another language."
        ) from None
    stemmer.maxCacheSize = 0  # each word comes once
    stems = stemmer.stemWords([word.encode(errors="replace").decode() for word in words])
    return [stem or word for word, stem in zip(words, stems, strict=True)]


def learn_stems(words: list[str], language: str, stop_words: Container[str]) -> dict[str, str]:
    """A stop word stays as it is, and so does a word whose stem would be one, as "mining" gives "mine"."""
    pairs = zip(words, stems_of(words, language), strict=True)
    return {word: word if word in stop_words or stem in stop_words else stem for word, stem in pairs}


def apply_stems(words: list[str], language: str, known: Mapping[str, str]) -> Iterable[str]:
    """Snowball changes its rules now and then, so the words that training saw keep the stems that it gave."""
    return map(known.get, words, stems_of(words, language))


def stems_to_keep(stems: dict[str, str], in_use: Container[str], stop_words: Iterable[str]) -> dict[str, str]:
    """Sorted, as the order in which the words came would spell out the first texts."""
    kept = {word: stem for word, stem in stems.items() if stem in in_use and word}
    return dict(sorted((kept | {word: word for word in stop_words}).items()))
