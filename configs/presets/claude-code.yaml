# Claude Code: the model, sign-in, managed settings and updates, but no telemetry.
# Its WebFetch tool reaches only the hosts that your other rules allow.
api:
  - POST https://api.anthropic.com/v1/messages
  - POST https://api.anthropic.com/v1/messages/count_tokens
  - host: https://api.anthropic.com
    methods: GET
    paths:
      - /v1/models/**
      - /api/hello
      - /api/claude_cli/bootstrap
      - /api/claude_code/policy_limits
      - /api/claude_code/settings
      - /api/oauth/claude_cli/roles
      - /api/oauth/profile
      - /api/oauth/usage
      - /api/web/domain_info
login:
  - GET https://platform.claude.com/v1/oauth/hello
  # The refresh token in the body looks like an API key, and masking it would sign the user out.
  - {host: "https://platform.claude.com/v1/oauth/token", methods: POST, redaction: {requests: log}}
storage:
  - GET https://downloads.claude.ai
