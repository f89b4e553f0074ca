from tests.access_cases.cast import MEMBERS, case

CASES = [
    case("quality:product", MEMBERS),
    case("/products/{name}/quality", MEMBERS),
    case("/products/{name}/score", MEMBERS),
]
