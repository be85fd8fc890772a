# Anthropic's API: send messages, count tokens and list models.
# Files, batches and administration are left out: they store data, or show what others stored.
api:
  - POST https://api.anthropic.com/v1/messages
  - POST https://api.anthropic.com/v1/messages/count_tokens
  - GET https://api.anthropic.com/v1/models/**
