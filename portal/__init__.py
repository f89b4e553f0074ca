"""The site that joins the apps: settings, URLs, workers, the command and the local stack."""
