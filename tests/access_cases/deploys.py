from products.deploys import actions
from tenants.models import Team
from tests.access_cases.cast import (
    ADMINS,
    DEVELOPERS,
    DEVELOPERS_WHO_SEE_SCHEMA,
    MEMBERS,
    OWNER,
    SCHEMA_VIEWERS,
    case,
)
from tests.support.products import product


def plan(scenario):
    return actions.make_plan([scenario.files()], actor=scenario.owner).pk


def deployment(scenario):
    return actions.deploy(actions.make_plan([scenario.files()], actor=scenario.owner), actor=scenario.owner).pk


def awaiting_approval(scenario):
    Team.objects.update(requires_approval=True)
    return deployment(scenario)


def registered_product(scenario):
    return actions.register(scenario.files(), actor=scenario.owner).product.name


def replacement_files(scenario):
    """Files under the product's name that hold nothing of its schema."""
    return {"files": product(scenario.name, version="2.0.0", classification=scenario.level)}


def consumer_files(scenario):
    return {
        "files": product(
            "guess", inputs=[scenario.name], sql=f"SELECT * FROM {scenario.name}", classification=scenario.level
        )
    }


APPROVERS = {level: who - OWNER for level, who in DEVELOPERS_WHO_SEE_SCHEMA.items()}

CASES = [
    case("deploys:approvals", MEMBERS),
    case("deploys:deployment", DEVELOPERS_WHO_SEE_SCHEMA, pk=awaiting_approval),
    case("POST deploys:approve", APPROVERS, pk=awaiting_approval),
    case("POST deploys:reject", OWNER | ADMINS, pk=awaiting_approval),
    case("/approvals", MEMBERS),
    case("/deployments/{id}/plan", DEVELOPERS_WHO_SEE_SCHEMA, id=awaiting_approval),
    case("POST /deployments/{id}/approve", APPROVERS, id=awaiting_approval),
    case("POST /deployments/{id}/reject", OWNER | ADMINS, id=awaiting_approval),
    case(
        "POST /lowest-versions",
        DEVELOPERS_WHO_SEE_SCHEMA,
        send=lambda scenario: {"products": [replacement_files(scenario)]},
        refused=(403, 422),
    ),
    case("deploys:plan", OWNER, pk=plan),
    case("POST deploys:deploy", OWNER, pk=plan),
    case("POST deploys:plan_again", OWNER, pk=plan),
    case("POST deploys:request_clearances", OWNER, pk=plan),
    case("POST /plans/{id}/clearances", OWNER, id=plan),
    case("deploys:deployment", OWNER, pk=deployment),
    case("POST deploys:plan_registered", DEVELOPERS_WHO_SEE_SCHEMA, name=registered_product),
    case("deploys:versions", MEMBERS),
    case("deploys:compare", SCHEMA_VIEWERS, send={"from": "1.0.0", "to": "1.1.0"}),
    case("deploys:version", SCHEMA_VIEWERS, number="1.0.0"),
    case("POST deploys:restore", DEVELOPERS_WHO_SEE_SCHEMA, number="1.0.0"),
    case("POST deploys:pause", DEVELOPERS),
    case("POST deploys:resume", DEVELOPERS),
    case("POST deploys:deprecate", DEVELOPERS, send={"notice": "Use the report."}),
    case("POST deploys:reinstate", DEVELOPERS),
    case("POST deploys:retire", DEVELOPERS),
    case("POST /products", DEVELOPERS_WHO_SEE_SCHEMA, send=replacement_files, refused=(403, 422)),
    case("POST /products/{name}/deploy", DEVELOPERS_WHO_SEE_SCHEMA, name=registered_product),
    case("POST /validate", dict.fromkeys(SCHEMA_VIEWERS, MEMBERS), send=consumer_files, auditor_too=True),
    case("/schemas", MEMBERS),
    case(
        "POST /plans",
        DEVELOPERS_WHO_SEE_SCHEMA,
        send=lambda scenario: {"products": [replacement_files(scenario)]},
        refused=(403, 422),
    ),
    case("/plans/{id}", OWNER, id=plan),
    case("POST /plans/{id}/deploy", OWNER, id=plan),
    case("/deployments/{id}", OWNER, id=deployment),
    case("/products/{name}/versions", MEMBERS),
    case("/products/{name}/versions/{number}", SCHEMA_VIEWERS, number="1.0.0"),
    case("/products/{name}/versions/{old}/diff/{new}", SCHEMA_VIEWERS, old="1.0.0", new="1.1.0"),
    case("POST /products/{name}/versions/{number}/restore", DEVELOPERS_WHO_SEE_SCHEMA, number="1.0.0"),
    case("POST /products/{name}/pause", DEVELOPERS),
    case("POST /products/{name}/resume", DEVELOPERS),
    case("POST /products/{name}/deprecate", DEVELOPERS, send={"notice": "Use the report."}),
    case("POST /products/{name}/reinstate", DEVELOPERS),
    case("POST /products/{name}/retire", DEVELOPERS),
]
