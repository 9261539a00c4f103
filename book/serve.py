"""Build the book and serve it to this computer only, until Ctrl+C."""

import argparse
import contextlib
import sys

from tooling.website import HTML_DIRECTORY, build_html, create_server


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000, help="default 8000; 0 for any free port")
    port = parser.parse_args().port
    try:
        server = create_server(HTML_DIRECTORY, port)
    except (OSError, OverflowError) as error:
        parser.error(f"cannot listen on port {port} ({error}); choose another with --port")

    with server, contextlib.suppress(KeyboardInterrupt):
        print("Building the book...", flush=True)
        if exit_status := build_html():
            return exit_status
        print(f"Open http://127.0.0.1:{server.server_port}/ (Ctrl+C stops the server)", flush=True)
        server.serve_forever()
    return 0


if __name__ == "__main__":
    sys.exit(main())
