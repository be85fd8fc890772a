# Google's Gemini API: generate content, count tokens, embed and list models.
# Files, caches, batches and tuning are left out: they store data, or show what others stored.
api:
  - host: https://generativelanguage.googleapis.com
    methods: POST
    paths:
      - /v1/models/*:generateContent
      - /v1/models/*:streamGenerateContent
      - /v1/models/*:countTokens
      - /v1/models/*:embedContent
      - /v1/models/*:batchEmbedContents
      - /v1beta/models/*:generateContent
      - /v1beta/models/*:streamGenerateContent
      - /v1beta/models/*:countTokens
      - /v1beta/models/*:embedContent
      - /v1beta/models/*:batchEmbedContents
    model: {}
  - host: https://generativelanguage.googleapis.com
    methods: GET
    paths: [/v1/models, /v1/models/*, /v1beta/models, /v1beta/models/*]
