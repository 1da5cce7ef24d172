"""A loopback mock of the standard datasets' servers, with small files in the real formats."""

import gzip
import hashlib
import io
import pickle
import struct
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from agl_core.data.digits import load_digit_bytes


def compute_md5(content):
    return hashlib.md5(content).hexdigest()


def make_mnist_files():
    """Return the four gzipped IDX files by name, with 500 training and 100 test digits."""
    files = {}
    for split, indices in (("train", slice(0, None, 10)), ("t10k", slice(5, None, 50))):
        images, labels = (tensor[indices].byte().numpy() for tensor in load_digit_bytes())
        files[f"{split}-images-idx3-ubyte.gz"] = (
            struct.pack(">4i", 2051, len(images), 28, 28) + images.tobytes()
        )
        files[f"{split}-labels-idx1-ubyte.gz"] = struct.pack(">2i", 2049, len(labels)) + labels.tobytes()
    return {name: gzip.compress(content, mtime=0) for name, content in files.items()}


def make_cifar_archive(dataset_class, class_count):
    """Return the archive and its members by name. Each image's red channel equals its label."""
    labels = list(range(class_count)) * 3
    rows = np.zeros((len(labels), 3, 1024), np.uint8)
    rows[:, 0] = np.array(labels)[:, None]
    batch = pickle.dumps({"data": rows.reshape(len(labels), -1), "fine_labels": labels})
    members = {name: batch for name, _ in dataset_class.train_list + dataset_class.test_list}
    members[dataset_class.meta["filename"]] = pickle.dumps(
        {dataset_class.meta["key"]: [f"class {label}" for label in range(class_count)]}
    )
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(f"{dataset_class.base_folder}/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue(), members


@contextmanager
def serve_mirror(files, stop_event=None):
    """Serve `files` at `<url>/<mode>/<name>`, and yield the URL.

    The modes are good, forbidden (HTTP 403), truncated, stall (after half the body) and corrupt.
    Setting `stop_event` closes a stalled connection.
    """
    stop_event = stop_event or threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            _, mode, name = self.path.split("/")
            if mode == "forbidden":
                return self.send_error(403)
            content = b"<html>Log in first</html>" if mode == "corrupt" else files[name]
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if mode in ("truncated", "stall") else content)
            if mode == "stall":
                stop_event.wait()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            stop_event.set()
            server.shutdown()
