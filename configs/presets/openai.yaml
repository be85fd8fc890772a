# OpenAI's API: responses, chat completions, embeddings, moderation and the list of models.
# Files, batches, fine-tuning, reading stored responses and administration are left out.
api:
  - host: https://api.openai.com
    methods: POST
    paths:
      - /v1/responses
      - /v1/responses/compact
      - /v1/responses/input_tokens
      - /v1/chat/completions
      - /v1/completions
      - /v1/embeddings
      - /v1/moderations
    model: {}
  - {host: "https://api.openai.com/v1/responses", methods: WEBSOCKET, model: {}}
  - GET https://api.openai.com/v1/models/**
