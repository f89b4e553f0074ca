"""Singer taps: programs that an operator installs apart from the portal, and that run in a sandbox."""
