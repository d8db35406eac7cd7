"""`python -m cpe` is the `cpe` command."""

from cpe.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
