"""The kernel's means of confining a process. It imports only the standard library, so any program can start with it."""
