"""One package, `demo`, as each kind of registry serves it, and the commands that install it."""

import email.utils
import hashlib
import io
import json
import sys
import tarfile
import zipfile

from harness.protocols.wire import response
from harness.services.registries import WHEEL, serve_a_package, wheel


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def tarred(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()


def serve(site, files):
    def answer(request):
        if request.target not in files:
            return response(b"", "404 Not Found")
        body = files[request.target]
        kind = "text/html" if request.target.endswith("/") else "application/octet-stream"
        headers = {"Content-Type": kind, "Cache-Control": "max-age=3600", "Date": email.utils.formatdate(usegmt=True)}
        return response(body if isinstance(body, bytes) else body.encode(), headers=headers)

    site.reply(answer)


def npm(runner, site):
    serve_a_package(site, runner.write("manifest", json.dumps({"name": "demo", "version": "1.0.0"})))
    runner.write("~/.npmrc", f"registry={site.url()}\nupdate-notifier=false\naudit=false\n")
    return "rm -rf app; npm install demo --prefix app --prefer-offline; test -e app/node_modules/demo/package.json"


def serve_python(site):
    serve(site, {"/simple/demo/": f'<a href="/{WHEEL}">{WHEEL}</a>', f"/{WHEEL}": wheel()})
    return site.url("/simple/")


def pip(runner, site):
    runner.env |= {"PIP_CONFIG_FILE": "/dev/null", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    return f"rm -rf site; {sys.executable} -m pip install -t site demo -i {serve_python(site)}; test -e site/demo.py"


def uv(runner, site):
    install = f"uv pip install --no-config --python {sys.executable} --target site demo -i {serve_python(site)}"
    return f"rm -rf site; {install}; test -e site/demo.py"


def cargo(runner, site):
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\n'
    crate = tarred({"demo-1.0.0/Cargo.toml": manifest.format("demo"), "demo-1.0.0/src/lib.rs": ""})
    entry = {"name": "demo", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    index = {"/config.json": json.dumps({"dl": site.url("/crates")}), "/de/mo/demo": json.dumps(entry)}
    serve(site, index | {"/crates/demo/1.0.0/download": crate})
    runner.write("~/.cargo/config.toml", f'[registries.mock]\nindex = "sparse+{site.url()}"\n')
    runner.write("Cargo.toml", manifest.format("app") + '[dependencies]\ndemo = {version = "1", registry = "mock"}\n')
    runner.write("src/lib.rs", "")
    # Debian 12's cargo is from before sparse registries were stable.
    runner.env |= {"RUSTC_BOOTSTRAP": "1", "CARGO_UNSTABLE_SPARSE_REGISTRY": "true"}
    return "cargo fetch; ls ~/.cargo/registry/cache/*/demo-1.0.0.crate"


def go(runner, site):
    module, base = "module mock.test/demo\n", "/mock.test/demo/@v/v1.0.0"
    archive = zipped({"mock.test/demo@v1.0.0/go.mod": module, "mock.test/demo@v1.0.0/demo.go": "package demo\n"})
    serve(site, {f"{base}.info": '{"Version": "v1.0.0"}', f"{base}.mod": module, f"{base}.zip": archive})
    runner.env |= {"GOPROXY": site.url(""), "GOSUMDB": "off"}
    runner.write("go.mod", "module app\ngo 1.19\nrequire mock.test/demo v1.0.0\n")
    return "go mod download mock.test/demo; test -e ~/go/pkg/mod/mock.test/demo@v1.0.0/demo.go"


def maven(runner, site):
    """Maven fetches a parent POM by itself, where every other download needs a plugin."""
    names = "<groupId>mock</groupId><artifactId>demo</artifactId><version>1</version>"
    project = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>"
    parent = project.format(names)
    serve(site, {"/mock/demo/1/demo-1.pom": parent,
                 "/mock/demo/1/demo-1.pom.sha1": hashlib.sha1(parent.encode()).hexdigest()})
    mirror = f"<mirror><id>mock</id><mirrorOf>*</mirrorOf><url>{site.url()}</url></mirror>"
    runner.write("~/.m2/settings.xml", f"<settings><mirrors>{mirror}</mirrors></settings>")
    runner.write("pom.xml", project.format(f"<parent>{names}<relativePath/></parent><artifactId>app</artifactId>"))
    # Java takes the home from the user's account, which the tests' user does not have.
    runner.env["MAVEN_OPTS"] = f"-Duser.home={runner.home} -XX:TieredStopAtLevel=1"
    return "mvn -q -B validate; test -e ~/.m2/repository/mock/demo/1/demo-1.pom"
