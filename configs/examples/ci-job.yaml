# yaml-language-server: $schema=../policy.schema.json
# A CI job in two steps. The one that runs others' code can only download; the one that uploads can do nothing else.
#   penstock run --policy ci-job.yaml --audit build.jsonl -- make test
#   penstock run --policy ci-job.yaml --tool upload -- aws s3 cp app.tar s3://acme-builds/app/
version: 1

tools:
  default:
    allow:
      - {preset: npm, host: "https://mirror.corp.example/npm/", addresses: [10.2.0.0/16], credential: mirror}
      - preset: pypi
      - preset: cargo
      - {host: github.com, git: {repos: [acme/*]}, credential: github}
    limits: {requests: 3000/min, upload: 20MB/h}

  upload:
    match: {uid: 1001}  # For `serve`. `run --tool` needs no match.
    allow:
      - host: acme-builds.s3.eu-west-1.amazonaws.com
        methods: [PUT, POST]
        paths: [/app/**]
        credential: builds
    limits: {upload: 2GiB/h}

credentials:
  mirror: {source: {env: MIRROR_TOKEN}}
  github: {source: {env: GITHUB_TOKEN}, inject: {basic: x-access-token}}
  # The runner's identity token is traded for keys that last a quarter of an hour.
  builds:
    source:
      aws:
        role_arn: arn:aws:iam::123456789012:role/upload-builds
        web_identity_token: {file: /run/ci/identity-token}
        ttl: 15m

# A leak fails the job, where masking would let it pass.
redaction: {requests: block}

tests:
  - {request: "GET https://mirror.corp.example/npm/left-pad", expect: allow}
  - {request: "PUT https://mirror.corp.example/npm/left-pad", expect: deny}
  - {request: "POST https://github.com/acme/lib.git/git-upload-pack", expect: allow}
  - {request: "POST https://github.com/other/lib.git/git-upload-pack", expect: deny}
  - {request: "PUT https://acme-builds.s3.eu-west-1.amazonaws.com/app/1.tar", expect: deny}
  - {tool: upload, request: "PUT https://acme-builds.s3.eu-west-1.amazonaws.com/app/1.tar", expect: allow}
  - {tool: upload, request: "DELETE https://acme-builds.s3.eu-west-1.amazonaws.com/app/1.tar", expect: deny}
  - {tool: upload, request: "GET https://pypi.org/simple/requests/", expect: deny}
