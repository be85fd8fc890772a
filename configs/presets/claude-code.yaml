# Claude Code: the model, sign-in, managed settings and updates, but no telemetry.
# Its WebFetch tool reaches only the hosts that your other rules allow.
api:
  - host: https://api.anthropic.com
    methods: POST
    paths: [/v1/messages, /v1/messages/count_tokens]
    model: {}
  - host: https://api.anthropic.com
    methods: GET
    paths:
      - /v1/models/**
      - /api/hello
      - /api/claude_cli/bootstrap
      - /api/claude_code/policy_limits
      - /api/claude_code/settings
      - /api/claude_code_penguin_mode
      - /api/directory/server-urls
      - /api/oauth/claude_cli/roles
      - /api/oauth/profile
      - /api/oauth/usage
      - /api/web/domain_info
login:
  # The refresh token in the body looks like an API key, and masking it would sign the user out.
  - {host: "https://platform.claude.com/v1/oauth/token", methods: POST, redaction: {requests: log}}
storage:
  - GET https://platform.claude.com/v1/oauth/hello
  - GET https://downloads.claude.ai
telemetry:
  - https://api.anthropic.com/api/event_logging/**
  - https://api.anthropic.com/api/eval/**
  - https://api.anthropic.com/api/eval-authed/**
  - https://api.anthropic.com/api/claude_code/metrics
  - https://api.anthropic.com/api/claude_code/organizations/metrics_enabled
  - https://http-intake.logs.us5.datadoghq.com
  - https://browser-intake-us5-datadoghq.com
  # News and the catalogue of plugins, which it fetches unasked. The `github-read` preset allows them.
  - https://raw.githubusercontent.com/anthropics/claude-code/refs/heads/main/CHANGELOG.md
  - https://github.com/anthropics/claude-plugins-official.git/info/refs
