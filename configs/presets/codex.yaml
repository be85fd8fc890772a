# Codex CLI: the model, with an API key or a ChatGPT sign-in, but no telemetry or cloud tasks.
api:
  - POST,WEBSOCKET https://api.openai.com/v1/responses
  - POST https://api.openai.com/v1/responses/compact
  - GET https://api.openai.com/v1/models/**
login:
  - POST https://auth.openai.com/oauth/token
  - POST,WEBSOCKET https://chatgpt.com/backend-api/codex/responses
  - POST https://chatgpt.com/backend-api/codex/responses/compact
  - GET https://chatgpt.com/backend-api/codex/models
  - GET https://chatgpt.com/backend-api/wham/usage
