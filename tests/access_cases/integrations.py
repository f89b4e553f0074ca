from tests.access_cases.cast import ADMINS, SCHEMA, case

CASES = [
    case("integrations:list", ADMINS),
    case("/integrations", ADMINS),
    case("integrations:contract", SCHEMA),
    case("/products/{name}/contract", SCHEMA),
]
