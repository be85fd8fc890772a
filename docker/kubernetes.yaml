# A pod whose only network path is penstock. Needs Kubernetes 1.29 or later. See docs/sidecar.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: penstock-policy
data:
  policy.yaml: |
    version: 1
    tools:
      default:
        allow:
          - preset: pypi
          - {host: api.anthropic.com, methods: [POST], paths: [/v1/messages], credential: anthropic}
    credentials:
      anthropic: {source: {file: /run/secrets/anthropic}, inject: {header: x-api-key}}
    server:
      listen:
        - {address: "127.0.0.1:15001", mode: transparent}
        - {address: "127.0.0.1:15053", mode: dns}
---
apiVersion: v1
kind: Pod
metadata:
  name: sandbox
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false
  # With the default, a search domain is tried first, and the DNS listener answers for every name.
  dnsConfig:
    options: [{name: ndots, value: "1"}]
  securityContext:
    seccompProfile: {type: RuntimeDefault}
  initContainers:
    - name: firewall
      image: penstock
      imagePullPolicy: IfNotPresent
      args: [firewall, apply, --uid, "65532"]
      securityContext:
        runAsUser: 0
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL], add: [NET_ADMIN]}
      volumeMounts:
        - {name: policy, mountPath: /etc/penstock, readOnly: true}
    - name: ca
      image: penstock
      imagePullPolicy: IfNotPresent
      args: [ca, --bundle, /var/lib/penstock-trust/bundle.pem]
      securityContext: &proxy-user
        runAsUser: 65532
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      # The state directory is made inside the volume, so that it is the proxy's alone.
      env: &state [{name: XDG_STATE_HOME, value: /state}]
      volumeMounts:
        - {name: policy, mountPath: /etc/penstock, readOnly: true}
        - {name: state, mountPath: /state}
        - {name: trust, mountPath: /var/lib/penstock-trust}
    - name: proxy
      image: penstock
      imagePullPolicy: IfNotPresent
      restartPolicy: Always  # A native sidecar: it starts before the sandbox and stops after it.
      securityContext: *proxy-user
      env: *state
      volumeMounts:
        - {name: policy, mountPath: /etc/penstock, readOnly: true}
        - {name: state, mountPath: /state}
        - {name: secrets, mountPath: /run/secrets, readOnly: true}
  containers:
    - name: sandbox
      image: python:3-slim
      command: [sleep, infinity]
      # Any user but the proxy's, with no way to become it or to change the rules.
      securityContext:
        runAsUser: 1000
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      env:
        - {name: ANTHROPIC_API_KEY, value: penstock-placeholder}
        - {name: SSL_CERT_FILE, value: &bundle /etc/penstock-trust/bundle.pem}
        - {name: CURL_CA_BUNDLE, value: *bundle}
        - {name: GIT_SSL_CAINFO, value: *bundle}
        - {name: REQUESTS_CA_BUNDLE, value: *bundle}
        - {name: PIP_CERT, value: *bundle}
        - {name: NODE_EXTRA_CA_CERTS, value: *bundle}
        - {name: AWS_CA_BUNDLE, value: *bundle}
        - {name: GRPC_DEFAULT_SSL_ROOTS_FILE_PATH, value: *bundle}
      volumeMounts:
        - {name: trust, mountPath: /etc/penstock-trust, readOnly: true}
  volumes:
    - {name: policy, configMap: {name: penstock-policy}}
    - {name: secrets, secret: {secretName: penstock-secrets}}
    - {name: state, emptyDir: {medium: Memory}}
    - {name: trust, emptyDir: {}}
