# The policy of compose.yaml.
version: 1
tools:
  default:
    allow:
      - preset: pypi
      - {host: api.anthropic.com, methods: [POST], paths: [/v1/messages], credential: anthropic}
credentials:
  anthropic: {source: {file: /run/secrets/anthropic}, inject: {header: x-api-key}}
server:
  listen:
    - {address: "127.0.0.1:15001", mode: transparent}
    - {address: "127.0.0.1:15053", mode: dns}
