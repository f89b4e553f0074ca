"""A product's definition as the rows that search reads."""

from collections.abc import Iterator

from engine.manifests import Definition
from products.discovery.models import Listing, Outline, Word
from products.discovery.search.words import OPEN_PLACES, Place, joined, lexeme, split, stem
from products.registry.models import Product

# PostgreSQL refuses a tsvector over 1 MB. Only the end of an enormous description is left out.
MOST_BYTES = 500_000


def store_listing(product: Product, definition: Definition) -> None:
    output = definition.output
    outline = Outline(
        product=product,
        columns=[[column.name, column.description] for column in output.columns],
        intents=[
            [name, " ".join([intent.description, *intent.tiers]).strip()]
            for name, intent in output.semantic_intents.items()
        ],
    )
    tags = list(dict.fromkeys(definition.product.metadata.tags))
    vector, vocabulary = index_words(product, tags, outline)
    fields = {
        "name": product.name,
        "name_length": len(split(product.name)),
        "domain": product.domain,
        "archetype": definition.archetype,
        "tags": tags,
        "stores": [endpoint.type for endpoint in definition.serving.endpoints],
        "retired": product.lifecycle == Product.Lifecycle.RETIRED,
        "words": vector,
    }
    Listing.objects.bulk_create(
        [Listing(product=product, **fields)], update_conflicts=True, unique_fields=["product"], update_fields=fields
    )
    Outline.objects.bulk_create(
        [outline], update_conflicts=True, unique_fields=["product"], update_fields=["columns", "intents"]
    )
    # Sorted, so that two deploys wait for each other's new words in the same order.
    Word.objects.bulk_create((Word(text=word) for word in sorted(vocabulary)), ignore_conflicts=True)


def index_words(product: Product, tags: list[str], outline: Outline) -> tuple[str, set[str]]:
    """The product's tsvector, and the words in it that a typo could have meant."""
    lexemes: set[str] = set()
    vocabulary = set()
    room = MOST_BYTES
    for place, word in dict.fromkeys(_placed_words(product, tags, outline)):
        # Weight A marks what everybody may see: `matching` keeps only that where a schema is hidden.
        weight = ":1A" if place in OPEN_PLACES else ""
        forms = {lexeme(place, form) + weight for form in (word, stem(word))}
        room -= sum(len(form.encode()) + 4 for form in forms)
        if room < 0:
            break
        lexemes |= forms
        if len(word) > 2 and word.isalpha():
            vocabulary.add(word)
    return " ".join(lexemes), vocabulary


def _placed_words(product: Product, tags: list[str], outline: Outline) -> Iterator[tuple[Place, str]]:
    identifiers = {
        Place.NAME: [product.name],
        Place.LABEL: [product.domain, product.owner.slug, *tags],
        Place.INTENT: [name for name, _ in outline.intents],
        Place.COLUMN: [name for name, _ in outline.columns],
    }
    for place, names in identifiers.items():
        for words in filter(None, map(split, names)):
            yield from ((place, word) for word in (*words, joined(words)))
    yield from ((Place.DESCRIPTION, word) for word in split(product.description))
    for _, note in (*outline.intents, *outline.columns):
        yield from ((Place.NOTE, word) for word in split(note))
