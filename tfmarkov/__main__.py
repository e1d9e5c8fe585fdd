import sys

from tfmarkov.cli import main

if __name__ == "__main__":  # the server's worker processes import this module too
    sys.exit(main())
