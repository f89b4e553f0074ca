"""The data work, free of Django, so that it runs in the sandbox and with no server."""
