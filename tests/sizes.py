"""How a test gets a quick form for `make test`, and a long one for `make test-long`.

A test with `@given` has both without asking, because the two commands load different profiles of hypothesis.
"""

import pytest
from hypothesis import settings

# Tests with this mark run in one process, so that only one cluster of Ray is up at a time.
ONE_CLUSTER = pytest.mark.xdist_group("ray")


def scaled(count):
    """The count itself in the default profile, and in proportion in the others."""
    return max(1, count * settings().max_examples // 100)


def examples(count):
    """Decorates a test with `@given` that needs more or fewer examples than the usual hundred."""
    return settings(max_examples=scaled(count))


def long(*values, id=None, marks=()):
    """A case of a parametrised test that `make test` leaves out."""
    return pytest.param(*values, id=id, marks=[pytest.mark.long, *marks])


def quick_and_long(name, quick_value, long_value):
    """Decorates a test whose argument of that name says how much work it does."""
    return pytest.mark.parametrize(name, [pytest.param(quick_value, id="quick"), long(long_value, id="long")])
