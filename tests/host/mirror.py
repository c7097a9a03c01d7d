"""A Debian mirror on loopback, which holds one empty kernel and can misbehave."""

import contextlib
import hashlib
import http.server
import subprocess
import threading

from hfisim.images import debian

IMAGE = "linux-image-6.99.0-amd64"
# It has no key, and its faults do not pass with time.
APT_CONF = """\
Acquire::AllowInsecureRepositories "true";
APT::Get::AllowUnauthenticated "true";
Acquire::Retries "0";
Acquire::http::Proxy::127.0.0.1 "DIRECT";
"""


def _package(folder, name, depends, files):
    """Build it, and return its entry in the index."""
    control = f"Package: {name}\nVersion: 1\nArchitecture: amd64\n{depends}"
    tree, deb = folder / name, folder / f"{name}.deb"
    for path, text in {"DEBIAN/control": control, **files}.items():
        (tree / path).parent.mkdir(0o755, parents=True, exist_ok=True)
        (tree / path).write_text(text)
    command = ["dpkg-deb", "--build", "--nocheck", tree, deb]
    subprocess.run(command, check=True, capture_output=True)
    data = deb.read_bytes()
    digest = hashlib.sha256(data).hexdigest()
    return f"{control}Filename: {deb.name}\nSize: {len(data)}\nSHA256: {digest}\n\n"


def content(folder):
    """Each file of the mirror, by its path."""
    kernel = {
        "boot/vmlinuz-6.99.0": "",
        "boot/config-6.99.0": "",
        "lib/modules/6.99.0/modules.order": "",
    }
    index = _package(folder, IMAGE, "", kernel)
    index += _package(folder, "linux-image-amd64", f"Depends: {IMAGE}\n", {})
    files = {f"/{path.name}": path.read_bytes() for path in folder.glob("*.deb")}
    lists = {
        "main/binary-amd64/Packages": index.encode(),
        "main/source/Sources": b"",
        "non-free-firmware/binary-amd64/Packages": b"",
    }
    sums = "".join(
        f" {hashlib.sha256(data).hexdigest()} {len(data)} {name}\n"
        for name, data in lists.items()
    )
    for suite in (debian.SUITE, debian.BACKPORTS):
        release = (
            f"Codename: {suite}\nDate: Sat, 01 Jan 2000 00:00:00 UTC\n"
            f"Architectures: amd64\nComponents: main non-free-firmware\nSHA256:\n{sums}"
        )
        for name, data in {"Release": release.encode(), **lists}.items():
            files[f"/dists/{suite}/{name}"] = data
    return files


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        mirror = self.server
        data = mirror.files.get(self.path)
        fault = mirror.fault if self.path.endswith(mirror.victim) else None
        if self.path.endswith(".deb"):
            mirror.downloads += 1
        if data is None or fault == "lose":
            self.send_error(404)
            return
        if fault == "stall":
            mirror.released.wait(600)
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write({"truncate": data[:9], "corrupt": data[::-1]}.get(fault, data))

    def log_message(self, *_):
        pass


class Mirror(http.server.ThreadingHTTPServer):
    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = files
        # What happens to the files whose names end as `victim`.
        self.fault, self.victim = None, ".deb"
        self.released = threading.Event()
        self.downloads = 0

    def handle_error(self, *_):
        """Its clients are killed on purpose."""


@contextlib.contextmanager
def serving(files):
    with Mirror(files) as mirror:
        threading.Thread(target=mirror.serve_forever, args=(0.02,)).start()
        try:
            yield mirror
        finally:
            mirror.released.set()
            mirror.shutdown()
