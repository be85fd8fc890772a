"""Real servers: nginx, and git's own HTTP backend."""

import functools
import socket
import subprocess

from harness.network import bound_socket
from harness.protocols.wire import CHUNKED, chunk, head, last_chunk, response
from harness.support import KIB, program, run, wait_for
from harness.upstream import Site


class Nginx(Site):
    """Serves the folder `content` over TLS, and stores there what is PUT. With `client_ca`, it wants a certificate."""

    def __init__(self, host, identity, directory, env, *, http2=False, port=0, client_ca=None):
        self.content = directory / "content"
        self.content.mkdir(parents=True)
        with bound_socket(port=port) as holder:
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # Keeps the port for nginx alone.
            super().__init__(host, holder.getsockname()[1], tls=True)
            verification = f"ssl_verify_client on; ssl_client_certificate {client_ca};" if client_ca else ""
            kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
            (directory / "nginx.conf").write_text(f"""
                daemon off;
                master_process off;
                pid nginx.pid;
                worker_rlimit_nofile 16384;
                events {{ worker_connections 8192; }}
                http {{
                    {" ".join(f"{kind}_temp_path temp;" for kind in kinds)}
                    access_log off;
                    client_max_body_size 0;
                    gzip on;
                    gzip_types text/plain;
                    server {{
                        listen 127.0.0.1:{self.port} ssl {"http2" if http2 else ""};
                        add_header X-Protocol $server_protocol;
                        add_header X-Client $ssl_client_serial;
                        ssl_certificate {identity.cert};
                        ssl_certificate_key {identity.key};
                        {verification}
                        root content;
                        dav_methods PUT;
                    }}
                }}
            """)
            command = [program("nginx"), "-e", "stderr", "-p", directory, "-c", "nginx.conf"]
            self._process = subprocess.Popen(command, env=env)
            wait_for((directory / "nginx.pid").exists, "nginx to listen")

    def close(self):
        self._process.kill()
        self._process.wait()


class GitServer:
    """Makes an Upstream serve the bare repository /repo.git, to requests that carry `authorization`."""

    def __init__(self, upstream, directory, env):
        self.upstream = upstream
        self.url = upstream.url("/repo.git")
        self.repository = directory / "repo.git"
        self.authorization = None
        self._env = env | {"GIT_PROJECT_ROOT": str(directory), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "test"}
        run("git", "init", "--bare", "--initial-branch=main", self.repository, env=env)
        run("git", "-C", self.repository, "config", "core.compression", "0", env=env)
        upstream.script = self._answer

    def _answer(self, wire, request):
        wire.read_body(request)
        if request.header("Authorization") != self.authorization:
            wire.send(response(b"", "401 Unauthorized", {"WWW-Authenticate": 'Basic realm="git"'}))
            return
        path, _, query = request.target.partition("?")
        env = self._env | {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in request.fields}
        env |= {"REQUEST_METHOD": request.method, "PATH_INFO": path, "QUERY_STRING": query}
        env |= {"CONTENT_TYPE": request.header("Content-Type") or ""}
        pipe = subprocess.PIPE
        with subprocess.Popen([program("git"), "http-backend"], env=env, stdin=pipe, stdout=pipe) as backend:
            backend.stdin.write(request.body)
            backend.stdin.close()
            fields = dict(line.decode().strip().split(": ", 1) for line in iter(backend.stdout.readline, b"\r\n"))
            wire.send(head(f"HTTP/1.1 {fields.pop('Status', '200 OK')}", fields | CHUNKED))
            for data in iter(functools.partial(backend.stdout.read, 256 * KIB), b""):
                wire.send(chunk(data))
        wire.send(last_chunk())
