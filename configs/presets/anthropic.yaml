# Anthropic's API: send messages, count tokens and list models.
# Files, batches and administration are left out: they store data, or show what others stored.
api:
  - host: https://api.anthropic.com
    methods: POST
    paths: [/v1/messages, /v1/messages/count_tokens]
    model: {}
  - GET https://api.anthropic.com/v1/models/**
