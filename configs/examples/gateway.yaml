# yaml-language-server: $schema=../policy.schema.json
# A gateway for many tenants' sandboxes, each behind an interface of its own. A sandbox is nobody until it has a grant:
#   penstock firewall apply --policy gateway.yaml --interface 'sbx*'
#   penstock serve --policy gateway.yaml
#   penstock grant create --policy gateway.yaml --tool acme --source 10.77.1.2 --ttl 1h --label task=42
version: 1

tools:
  acme:
    grant_only: true
    allow:
      - &registries
        - preset: pypi
        - preset: go
        - preset: huggingface
      - {preset: anthropic, credential: acme-model}
      - host: github.com
        git: {repos: [acme/app], push: [agent/*]}
        credential: acme-github
    # Each tenant has these to itself, and no one task can use them up.
    limits: &fair-share
      - {requests: 6000/min, download: 200GB/day}
      - {per: client, requests: 600/min, upload: 100MB/h, concurrent: 64}

  globex:
    grant_only: true
    allow:
      - *registries
      - {preset: openai, credential: globex-model}
      - host: api.tracker.example
        paths: [/graphql]
        graphql: {mutations: [commentCreate]}
        credential: globex-tracker
      - {host: deploy.globex.example, methods: [POST], paths: [/v1/deployments], approval: true}
    limits: *fair-share

credentials:
  acme-model: {source: {file: secrets/acme-model}, inject: {header: x-api-key}}
  acme-github:
    source:
      github_app:
        app_id: 12345
        installation_id: 67890
        private_key: {file: secrets/github-app.pem}
        repositories: [app]
        permissions: {contents: write}
    inject: {basic: x-access-token}
  globex-model: {source: {file: secrets/globex-model}}
  globex-tracker: {source: {file: secrets/globex-tracker}}

audit: {path: /var/log/penstock/audit.jsonl, key: {file: secrets/audit-key}, max_size: 100MiB, keep: 30}

server:
  listen:
    - {address: "10.77.0.1:15001", mode: transparent, from: [10.77.0.0/16]}
    - {address: "10.77.0.1:15053", mode: dns, from: [10.77.0.0/16]}
  admin: {socket: /var/lib/penstock/admin.sock}
  metrics: "127.0.0.1:9090"
  # Replicas that name the same store share counts and grants.
  store: "redis://127.0.0.1:6379"
  webhook: {url: {env: WEBHOOK_URL}, events: [approval, secret]}

tests:
  - {tool: acme, request: "POST https://api.anthropic.com/v1/messages", expect: allow}
  - {tool: acme, request: "POST https://api.openai.com/v1/responses", expect: deny}
  - {tool: acme, request: "POST https://github.com/acme/app.git/git-upload-pack", expect: allow}
  - {tool: globex, request: "POST https://github.com/acme/app.git/git-upload-pack", expect: deny}
  - {tool: globex, request: "POST https://api.openai.com/v1/responses", expect: allow}
  - {tool: globex, request: "GET https://huggingface.co/acme/model/resolve/main/config.json", expect: allow}
  - {tool: globex, request: "POST https://huggingface.co/api/models/acme/model/commit/main", expect: deny}
  - {tool: globex, request: "DELETE https://deploy.globex.example/v1/deployments", expect: deny}
