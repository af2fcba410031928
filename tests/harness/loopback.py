"""An HTTP server of a test's own, on loopback."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append(self)
        self.close_connection = True  # So that each request has an object of its own.
        with suppress(ConnectionError):
            self.server.respond(self)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def answer(self, status=200, body=b"", headers=None, cut=None):
        """With `cut`, the connection breaks after so many bytes of the body."""
        self.send_response(status)
        defaults = {"Content-Length": len(body), "Connection": "close"}
        for name, value in (defaults | (headers or {})).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:cut])

    def log_message(self, *_):
        pass


@contextmanager
def serving(respond, host="127.0.0.1", tls=None):
    """Calls `respond(exchange)` for each request. The server has `url` and `requests`."""
    with ThreadingHTTPServer((host, 0), Exchange) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.respond, server.requests = respond, []
        server.url = f"{'https' if tls else 'http'}://{host}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
