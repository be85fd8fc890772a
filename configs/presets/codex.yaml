# Codex CLI: the model, with an API key or a ChatGPT sign-in, but no telemetry or cloud tasks.
api:
  - {host: "https://api.openai.com/v1/responses", methods: [POST, WEBSOCKET], model: {}}
  - {host: "https://api.openai.com/v1/responses/compact", methods: POST, model: {}}
  - GET https://api.openai.com/v1/models/**
account:
  - {host: "https://chatgpt.com/backend-api/codex/responses", methods: [POST, WEBSOCKET], model: {}}
  - {host: "https://chatgpt.com/backend-api/codex/responses/compact", methods: POST, model: {}}
  - GET https://chatgpt.com/backend-api/codex/models
  - host: https://chatgpt.com
    methods: GET
    paths:
      - /backend-api/ps/plugins/installed
      - /backend-api/ps/plugins/suggested/codex
      - /backend-api/wham/accounts/check
      - /backend-api/wham/config/bundle
      - /backend-api/wham/rate-limit-reset-credits
      - /backend-api/wham/security-setup
      - /backend-api/wham/settings/user
      - /backend-api/wham/usage
login:
  - POST https://auth.openai.com/oauth/token
  - POST https://auth.openai.com/api/accounts/deviceauth/*
storage:
  - GET https://chatgpt.com/backend-api/plugins/export/curated
telemetry:
  - https://ab.chatgpt.com
  - https://chatgpt.com/backend-api/codex/analytics-events/**
  - https://chatgpt.com/backend-api/wham/statsig/**
  # News and the catalogue of plugins, which it fetches unasked. The `github-read` preset allows them.
  - https://api.github.com/repos/openai/codex/releases/latest
  - https://raw.githubusercontent.com/openai/codex/main/announcement_tip.toml
  - https://github.com/openai/plugins.git/info/refs
  - https://api.github.com/repos/openai/plugins/**
  # Its connectors, which act on your other accounts.
  - https://chatgpt.com/backend-api/ps/mcp
