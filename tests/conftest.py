import hypothesis

pytest_plugins = [
    "tests.support.servers",
    "tests.support.people",
    "tests.support.workers",
    "tests.support.web",
    "tests.support.browser",
    "tests.support.products",
    "tests.support.mesh",
]

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
hypothesis.settings.load_profile("seeded")
