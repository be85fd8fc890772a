# Gemini CLI: the model, with an API key or a Google sign-in, but no telemetry.
api:
  - host: https://generativelanguage.googleapis.com
    methods: POST
    paths:
      - /v1beta/models/*:generateContent
      - /v1beta/models/*:streamGenerateContent
      - /v1beta/models/*:countTokens
      - /v1beta/models/*:batchEmbedContents
    model: {}
account:
  - host: https://cloudcode-pa.googleapis.com
    methods: POST
    paths:
      - /v1internal:generateContent
      - /v1internal:streamGenerateContent
      - /v1internal:countTokens
    model: {}
  - host: https://cloudcode-pa.googleapis.com
    methods: POST
    paths:
      - /v1internal:fetchAdminControls
      - /v1internal:listExperiments
      - /v1internal:loadCodeAssist
      - /v1internal:onboardUser
      - /v1internal:retrieveUserQuota
  - host: https://cloudcode-pa.googleapis.com
    methods: GET
    paths: ["/v1internal:getCodeAssistGlobalUserSetting", /v1internal/operations/**]
  - POST https://oauth2.googleapis.com/tokeninfo
  - GET https://www.googleapis.com/oauth2/v2/userinfo
login:
  # Masking the client's secret or the refresh token in the body would sign the user out.
  - {host: "https://oauth2.googleapis.com/token", methods: POST, redaction: {requests: log}}
telemetry:
  - https://play.googleapis.com/log
  - https://cloudcode-pa.googleapis.com/v1internal:recordCodeAssistMetrics
