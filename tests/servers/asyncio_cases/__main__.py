import sys

from .harness import CASES, run_case

for name, fn in CASES.items():
    print(name, file=sys.stderr)
    run_case(fn)
print(len(CASES), "passed")
