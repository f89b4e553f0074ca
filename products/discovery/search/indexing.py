"""A product's definition as the rows that search reads."""

from itertools import accumulate

from engine.manifests import Definition
from products.discovery.models import Facets, Listing, Outline, Word
from products.discovery.search.facets import pack_labels
from products.discovery.search.words import OPEN_PLACES, Place, joined, lexeme, split, stem
from products.registry.models import Product

# PostgreSQL refuses a tsvector over 1 MB. Only the end of an enormous description is left out.
MOST_BYTES = 900_000
MOST_WORDS = 5_000  # different ones, in each place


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
        "retired": product.lifecycle == Product.Lifecycle.RETIRED,
        "words": vector,
    }
    Listing.objects.bulk_create(
        [Listing(product=product, **fields)], update_conflicts=True, unique_fields=["product"], update_fields=fields
    )
    _store_facets(product, definition, tags)
    Outline.objects.bulk_create(
        [outline], update_conflicts=True, unique_fields=["product"], update_fields=["columns", "intents"]
    )
    # Sorted, so that two deploys wait for each other's new words in the same order.
    Word.objects.bulk_create((Word(text=word) for word in sorted(vocabulary)), ignore_conflicts=True)


def _store_facets(product: Product, definition: Definition, tags: list[str]) -> None:
    single = {"domain": product.domain, "team": product.owner.slug, "archetype": definition.archetype}
    stores = [endpoint.type for endpoint in definition.serving.endpoints]
    labels = pack_labels({facet: [value] for facet, value in single.items()} | {"tag": tags, "store": stores})
    fields = {**single, "tags": tags, "stores": stores, "labels": labels}
    Facets.objects.bulk_create(
        [Facets(listing_id=product.pk, **fields)],
        update_conflicts=True,
        unique_fields=["listing"],
        update_fields=fields,
    )


def index_words(product: Product, tags: list[str], outline: Outline) -> tuple[str, set[str]]:
    """The product's tsvector, and the words in it that a typo could have meant."""
    identifiers = {
        Place.NAME: [product.name],
        Place.LABEL: [product.domain, product.owner.slug, *tags],
        Place.INTENT: [name for name, _ in outline.intents],
        Place.COLUMN: [name for name, _ in outline.columns],
    }
    texts = {
        **identifiers,
        Place.DESCRIPTION: [product.description],
        Place.NOTE: [note for _, note in (*outline.intents, *outline.columns)],
    }
    lexemes: list[str] = []
    vocabulary: set[str] = set()
    for place, written in texts.items():
        words = list(dict.fromkeys(split(" ".join(written))))[:MOST_WORDS]
        wholes = [joined(split(name)) for name in identifiers.get(place, ())][:MOST_WORDS]
        # Weight A marks what everybody may see: `matching` keeps only that where a schema is hidden.
        weight = ":1A" if place in OPEN_PLACES else ""
        lexemes += [lexeme(place, form) + weight for form in {*words, *map(stem, words), *wholes} if form]
        vocabulary.update(word for word in words if len(word) > 2 and word.isalpha())
    sizes = accumulate(len(each.encode()) + 4 for each in lexemes)
    return " ".join(each for each, size in zip(lexemes, sizes, strict=True) if size < MOST_BYTES), vocabulary
