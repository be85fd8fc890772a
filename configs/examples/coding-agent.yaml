# yaml-language-server: $schema=../policy.schema.json
# A coding agent on a developer's machine. It works on one repository, and holds none of the keys that it uses.
#   penstock run --policy coding-agent.yaml -- claude
version: 1

tools:
  default:
    allow:
      - {preset: claude-code, credential: anthropic, limits: {requests: 120/min}}
      - preset: pypi
      # npm has no host built in. Name your registry, or remove `host` if your npmrc names it.
      - {preset: npm, host: "https://npm.corp.example/"}
      - GET docs.python.org

      # These come before github-read, because the first rule that matches supplies the credential.
      - name: repository
        host: github.com
        git: {repos: [acme/app], push: [agent/*]}
        credential: github
      # Waits for `penstock approvals approve` in another terminal.
      - name: open-pull-request
        host: api.github.com
        methods: [POST]
        paths: [/repos/acme/app/pulls]
        credential: github
        approval: true
      - {name: read-repository, host: api.github.com, methods: [GET], paths: [/repos/acme/app/**], credential: github}
      - preset: github-read

      - name: tracker
        host: mcp.tracker.example
        paths: [/mcp]
        mcp:
          tools: [get_*, search_issues, add_comment]
          arguments: {add_comment: {issue: "APP-[0-9]+"}}
        credential: tracker
    limits: {upload: 200MB/h}
    env: {GIT_TERMINAL_PROMPT: "0"}

credentials:
  anthropic: {source: {env: ANTHROPIC_API_KEY}, inject: {header: x-api-key}}
  github: {source: {command: {argv: [gh, auth, token]}}, inject: {basic: x-access-token}}
  tracker: {source: {env: TRACKER_TOKEN}}

server:
  approval_timeout: 10m
  admin: {socket: admin.sock}  # For approvals under `serve`; `run` needs none.

tests:
  - {request: "POST https://api.anthropic.com/v1/messages", expect: allow}
  - {request: "POST https://api.anthropic.com/v1/files", expect: deny}
  - {request: "GET https://pypi.org/simple/requests/", expect: allow}
  - {request: "POST https://upload.pypi.org/legacy/", expect: deny}
  - {request: "POST https://github.com/acme/app.git/git-receive-pack", expect: allow}
  - {request: "POST https://github.com/python/cpython.git/git-upload-pack", expect: allow}
  - {request: "POST https://github.com/python/cpython.git/git-receive-pack", expect: deny}
  - {request: "POST https://api.github.com/repos/acme/app/pulls", expect: allow}
  - {request: "PUT https://api.github.com/repos/acme/app/pulls/7/merge", expect: deny}
  - {request: "POST https://api.github.com/gists", expect: deny}
