"""Small corpora whose senses, opinions, entities and logical forms are known."""

import numpy as np

SUBJECTS = [
    ["battery", "charge", "hours", "power"],
    ["screen", "pixels", "colour", "glass"],
    ["sound", "bass", "speaker", "volume"],
]
OPINIONS = {"pos": ["lasting", "sharp", "rich"], "neg": ["weak", "blurry", "tinny"]}
LEXICON = {word: label for label, words in OPINIONS.items() for word in words}
CUES = {"pos": "keeper", "neg": "refund"}  # which the lexicon lacks


def planted_uses(n_uses, seed=0, purity=0.9):
    rng = np.random.default_rng(seed)
    senses, uses = rng.integers(3, size=n_uses), []
    for sense in senses:
        words = [
            str(rng.choice(SUBJECTS[sense if rng.random() < purity else rng.integers(3)])) for _ in range(5)
        ]
        uses.append(([*words[:2], "bank", "of", *words[2:]], 2))
    return uses, senses


def planted_reviews(n_reviews, seed=0):
    """A third of the opinions are the opposite word, negated."""
    rng, reviews = np.random.default_rng(seed), []
    labels = rng.choice(["neg", "pos"], n_reviews).tolist()
    for label in labels:
        reviews.append([])
        for subject in rng.integers(3, size=4):
            other, kind = {"pos": "neg", "neg": "pos"}[label], rng.integers(6)
            opinion = (
                [CUES[label]]
                if kind < 2
                else ["not", OPINIONS[other][subject]]
                if kind == 2
                else [OPINIONS[label][subject]]
            )
            reviews[-1] += ["The", *rng.choice(SUBJECTS[subject], 3).tolist(), "is", *opinion, "."]
    return reviews, labels


def planted_stories(n_stories, n_pairs, seed=0):
    """Each sentence that names somebody is followed by one with their pronoun."""
    rng, stories, entities = np.random.default_rng(seed), [], []
    cast = [
        ("Mr. Bell", "name", "He"),
        ("Mrs. Ward", "name", "She"),
        ("The dog", "noun", "It"),
        ("The women", "noun", "They"),
    ]
    for chosen in rng.integers(4, size=(n_stories, n_pairs)).tolist():
        sentences, mentions = [], []
        for name, kind, pronoun in map(cast.__getitem__, chosen):
            for words, own in ((name.split(), kind), ([pronoun], "pronoun")):
                mentions.append(
                    {
                        "sentence": len(sentences),
                        "start": 0,
                        "end": len(words),
                        "head": len(words) - 1,
                        "kind": own,
                    }
                )
                sentences.append([*words, "slept", "."])
        stories.append({"sentences": sentences, "mentions": mentions})
        entities.append(np.repeat(chosen, 2).tolist())
    return stories, entities


NUMBERS = {"ada": 3, "bo": 5, "cy": 8, "dee": 13, "eli": 21}
FUNCTIONS = {"twice": "double", "beyond": "next", "squared": "square"}


def toy_form(words):
    """Of the functions, only the square follows its argument, and it binds first."""
    if "plus" in words:
        return f"add({toy_form(words[: words.index('plus')])}, {toy_form(words[words.index('plus') + 1 :])})"
    name = next((word for word in words if word not in (*FUNCTIONS, "please")), "none")
    form = f"number({name})"
    for word in [word for word in words[::-1] if word in FUNCTIONS]:
        form = f"{FUNCTIONS[word]}({form})"
    return form


def execute(form):
    names = {
        "add": lambda a, b: a + b,
        "double": lambda a: 2 * a,
        "next": lambda a: a + 1,
        "square": lambda a: a * a,
        "number": int,
    }
    return eval(form, names | NUMBERS)


def planted_questions(n_questions, seed=0):
    rng, sentences = np.random.default_rng(seed), []

    def phrase():
        return [
            *rng.choice(["twice", "beyond"], rng.integers(3)).tolist(),
            str(rng.choice([*NUMBERS])),
            *["squared"] * (rng.random() < 0.3),
        ]

    for _ in range(n_questions):
        sentences.append(
            ["please"] * rng.integers(2) + phrase() + (["plus", *phrase()] if rng.random() < 0.3 else [])
        )
    return sentences, list(map(toy_form, sentences))
