from datetime import timedelta

from quality import scores
from tenants.background import for_each_tenant, periodic


@periodic(timedelta(minutes=1))
def age_scores() -> None:
    for_each_tenant(scores.age_scores)
