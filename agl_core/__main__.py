"""`python -m agl_core` is `agl`."""

from agl_core.cli import main

if __name__ == "__main__":
    main()
