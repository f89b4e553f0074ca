from tests.access_cases.cast import MEMBERS, case

CASES = [
    case("pages:home", MEMBERS),
    case("pages:domain", MEMBERS),
    case("pages:team", MEMBERS, slug="platform-team"),
    case("pages:product", MEMBERS),
    case("pages:schema", MEMBERS),
]
