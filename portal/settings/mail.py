"""The mail server, for invitations, password resets and alerts."""

from portal.settings.environment import PUBLIC_HOST, env

# Such as smtp+tls://user:password@host:587. Without it, an invitation's link is shown to the admin who made it.
SENDS_MAIL = bool(_mail := env.str("EMAIL_URL", default=""))
if SENDS_MAIL:
    globals().update(env.email_url_config(_mail))
DEFAULT_FROM_EMAIL = env.str("EMAIL_FROM", default=f"Akili Portal <akili@{PUBLIC_HOST}>")
EMAIL_TIMEOUT = 15
