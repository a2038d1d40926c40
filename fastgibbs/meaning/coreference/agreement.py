"""What a mention's words or morphological features say of its entity's type, and of its person."""

# An entity has one of four types. A set of them is the sum of their bits.
TYPES = ("masculine", "feminine", "neuter", "plural")
MASCULINE, FEMININE, NEUTER, PLURAL = 1, 2, 4, 8
ANY = 15

_PRONOUNS = {
    (3, MASCULINE): "he him his himself",
    (3, FEMININE): "she her hers herself",
    (3, NEUTER): "it its itself this that there here",
    (3, PLURAL): "they them their theirs themselves these those",
    (1, MASCULINE | FEMININE): "i me my mine myself",
    (1, PLURAL): "we us our ours ourselves",
    (2, MASCULINE | FEMININE | PLURAL): "you your yours yourself yourselves thou thee thy thine ye",
}
_NOUNS = {
    MASCULINE: "boy brother duke earl father fellow gentleman husband king lad lord man master "
    "mr mr. nephew prince sir son uncle",
    FEMININE: "aunt daughter duchess girl lady madam madame maid mamma miss mistress mother "
    "mrs mrs. ms ms. niece princess queen sister widow wife woman",
    PLURAL: "children folk men people women",
}
ENGLISH_PRONOUNS = {word: kind for kind, words in _PRONOUNS.items() for word in words.split()}
ENGLISH_NOUNS = {word: types for types, words in _NOUNS.items() for word in words.split()}
INDEFINITE = ("a", "an", "some", "any", "no", "every", "another", "other", "many")
DEFINITE = ("the", "this", "that", "these", "those")

_GENDERS = {"Masc": MASCULINE, "Fem": FEMININE, "Neut": NEUTER, "Com": MASCULINE | FEMININE}


def agreement(kind: str, head: str, words: list[str], features: str) -> tuple[int, int]:
    """Its person, and the types that fit it. `features` are those of Universal Dependencies, such as
    "Number=Sing"."""
    given = dict(own.partition("=")[::2] for own in features.split("|"))
    if "Number[psor]" in given or "Gender[psor]" in given:  # a possessive refers to the owner
        given |= {name: given.get(f"{name}[psor]", "") for name in ("Number", "Gender")}
    person, types = int(given["Person"]) if given.get("Person") in ("1", "2") else 3, ANY
    if given.get("Number") == "Plur":
        types = PLURAL
    elif genders := sum({_GENDERS.get(own, 0) for own in given.get("Gender", "").split(",")}) & ~PLURAL:
        types = genders
    elif given.get("Number") == "Sing":
        types = ANY - PLURAL
    if kind == "pronoun":
        return (
            ENGLISH_PRONOUNS[head]
            if head in ENGLISH_PRONOUNS and not given.get("Person")
            else (person, types)
        )
    listed = ENGLISH_NOUNS.get(head, ENGLISH_NOUNS.get(words[0], ANY) if kind == "name" else ANY)
    return 3, types & listed or types
