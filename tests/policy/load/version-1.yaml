# Every key of the first release. Later releases must load this file unchanged, to the same meaning.
version: 1

tools:
  coder:
    match:
      - {source: 172.18.0.0/24, token: {env: CODER_TOKEN}}
      - source: [172.19.0.0/24, "fd00:1::/64"]
    allow:
      - preset: go
      - {preset: npm, host: "https://mirror.corp.example/npm/", addresses: 10.2.0.0/16, credential: mirror}
      - GET docs.python.org
      - name: model
        host: api.model.example
        ports: [443, 8443]
        methods: [POST]
        paths: [/v1/messages, /v1/messages/**, 're:/v2/[a-z]+']
        mode: inspect
        credential: model
        limits: [{requests: 60/min}, {concurrent: 4, per: client}]
        redaction: {requests: block}
        audit: {detail: metadata}
    deny:
      - DELETE *.python.org
    limits: {requests: 600/min, concurrent: 64}
    env: {GIT_TERMINAL_PROMPT: "0"}
  default:
    allow: []

credentials:
  model: {source: {env: MODEL_KEY}, inject: {header: x-api-key, format: "token {secret}"}}
  mirror: {source: {file: secrets/mirror}, inject: {basic: robot}, hosts: "*.corp.example"}
  maps: {source: {file: /run/maps}, inject: {query: key}, plaintext: true}
  plain: {source: {env: PLAIN_KEY}, inject: bearer}

redaction: {requests: log, values: [{env: DB_PASSWORD}]}
audit: {path: audit.jsonl, detail: metadata}

server:
  listen:
    - {address: "127.0.0.1:3128", mode: proxy}
    - {address: "172.18.0.1:15001", mode: transparent, tool: coder, from: [172.18.0.0/24]}
  workers: 2
  ca: {cert: ca.pem, key: ca.key}
  max_connections: 1000
  max_connections_per_client: 100

upstream:
  resolvers: ["127.0.0.1:5353", 10.0.0.2]
  ca_file: corp-ca.pem
  timeouts: {connect: 5s, first_byte: 2m, idle: 1h}

tests:
  - {tool: coder, request: "PUT https://docs.python.org/3/", expect: deny}
  - {tool: coder, request: "POST https://api.model.example/v1/messages", expect: allow}
