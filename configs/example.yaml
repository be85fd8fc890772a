# A coding agent and a documentation reader. Try it with:
#   penstock check --policy configs/example.yaml
#   penstock explain --policy configs/example.yaml --tool coder POST https://api.anthropic.com/v1/messages
version: 1

tools:
  # Calls with the proxy URL http://coder:TOKEN@127.0.0.1:3128.
  coder:
    match: {token: {env: CODER_TOKEN}}
    allow:
      - preset: pypi
      - preset: cargo
      - name: model
        host: api.anthropic.com
        methods: [POST]
        paths: [/v1/messages, /v1/messages/**]
        credential: anthropic
        limits: {requests: 60/min}
      - name: issues
        host: api.github.com
        methods: [GET, POST]
        paths: [/repos/acme/app/issues/**]
        credential: github
    deny:
      - POST api.github.com/repos/*/*/issues/*/assignees
    limits: {requests: 600/min, concurrent: 64}
    env: {GIT_TERMINAL_PROMPT: "0"}

  # Any client that gives no token.
  default:
    allow:
      - GET docs.python.org
      - GET *.readthedocs.io

# The proxy adds these to allowed requests. The sandbox never holds them.
credentials:
  anthropic: {source: {env: ANTHROPIC_API_KEY}, inject: {header: x-api-key}}
  github: {source: {env: GITHUB_TOKEN}}

tests:
  - {tool: coder, request: "GET https://pypi.org/simple/requests/", expect: allow}
  - {tool: coder, request: "POST https://upload.pypi.org/legacy/", expect: deny}
  - {tool: coder, request: "POST https://api.anthropic.com/v1/messages", expect: allow}
  - {tool: coder, request: "POST https://api.github.com/repos/acme/app/issues/7/comments", expect: allow}
  - {tool: coder, request: "POST https://api.github.com/repos/acme/app/issues/7/assignees", expect: deny}
  - {tool: default, request: "GET https://docs.python.org/3/", expect: allow}
  - {tool: default, request: "POST https://api.anthropic.com/v1/messages", expect: deny}
