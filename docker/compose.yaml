# A sandbox whose only network path is penstock. See docs/reference/deployment.md.
# Only directories are mounted: a mounted file stays the old one when another is renamed over it.

x-penstock: &penstock
  image: penstock
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # Owns the network namespace, so that the rules outlive the proxy.
  network:
    <<: *penstock
    build: {context: .., dockerfile: docker/Dockerfile}
    # The default bridge has no embedded resolver, whose own queries the rules would divert.
    network_mode: bridge
    user: "0:0"
    cap_add: [NET_ADMIN]
    init: true
    entrypoint: [sh, -c, "penstock firewall apply --uid 65532 && exec sleep infinity"]
    healthcheck:
      test: [CMD, penstock, firewall, verify, --uid, "65532"]
      interval: 5s
    volumes:
      - ./policy:/etc/penstock:ro

  # Makes the CA once, and leaves its certificate where the sandbox can read it.
  ca:
    <<: *penstock
    network_mode: none
    command: [ca, --bundle, /var/lib/penstock-trust/bundle.pem]
    depends_on:
      network: {condition: service_started}
    volumes:
      - ./policy:/etc/penstock:ro
      - state:/var/lib/penstock
      - trust:/var/lib/penstock-trust

  proxy:
    <<: *penstock
    network_mode: service:network
    restart: on-failure
    depends_on:
      ca: {condition: service_completed_successfully}
    volumes:
      - ./policy:/etc/penstock:ro
      - state:/var/lib/penstock
      - type: bind
        source: ${PENSTOCK_SECRETS:?set it to a directory that uid 65532 can read, with the key in a file named anthropic}
        target: /run/secrets
        read_only: true

  sandbox:
    image: ${SANDBOX_IMAGE:-python:3-slim}
    command: [sleep, infinity]
    init: true
    network_mode: service:network
    # Any user but the proxy's, with no way to become it or to change the rules.
    user: "1000:1000"
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on:
      network: {condition: service_healthy}
      proxy: {condition: service_started}
    environment:
      ANTHROPIC_API_KEY: penstock-placeholder
      SSL_CERT_FILE: &bundle /etc/penstock-trust/bundle.pem
      CURL_CA_BUNDLE: *bundle
      GIT_SSL_CAINFO: *bundle
      REQUESTS_CA_BUNDLE: *bundle
      PIP_CERT: *bundle
      NODE_EXTRA_CA_CERTS: *bundle
      AWS_CA_BUNDLE: *bundle
      GRPC_DEFAULT_SSL_ROOTS_FILE_PATH: *bundle
    volumes:
      - trust:/etc/penstock-trust:ro

volumes:
  state:
  trust:
