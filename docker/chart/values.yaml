# See docs/reference/deployment.md.

# Needed. `gateway`: replicas behind a Service, for many sandbox pods. `sidecar`: one proxy in each sandbox's pod.
mode: ""

# Needed. Your build of docker/Dockerfile, with a tag or a digest.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# Needed. The policy's text, without `server`: --set-file policy=policy.yaml
policy: ""
# The text of each team's file, by name: --set-file teams.a=teams/a.yaml becomes teams/a.yaml beside the policy.
teams: {}
# The policy's `server` section, such as `store` and `webhook`. The chart sets listen, metrics, admin, ca and
# drain_timeout.
server: {}

# A Secret whose keys become files in /run/secrets.
secretName: ""
# A Secret of type kubernetes.io/tls that holds the CA. A gateway needs it. Without it, each sidecar makes its own.
caSecretName: ""

# How long a stopping proxy lets requests finish. Unset, it is penstock's 25. The pod gets 10 seconds more.
drainTimeoutSeconds: null

# "[::]" in a cluster whose pods have IPv6 addresses.
bindAddress: 0.0.0.0

# For the proxy's container. It lets clients hold half of the memory limit.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 512Mi}
env: []
volumeMounts: []

# For the pod.
volumes: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

gateway:
  replicas: 2
  port: 3128
  # A fixed address for the Service. Sandboxes have no DNS, so they are given the address.
  clusterIP: ""
  # Needed. The CIDRs that sandbox pods have their addresses in.
  from: []
  # Needed. The pods to confine, each as {namespace: NAME, labels: {KEY: VALUE}}. With no labels, the whole namespace.
  sandboxes: []
  # NetworkPolicy peers that may read the metrics.
  metricsFrom: []
  # The admin API is on a socket in each pod. With these two it is on the Service's port 9091 instead.
  admin:
    # The key in `secretName` that holds the token.
    tokenKey: ""
    # NetworkPolicy peers that may call it.
    from: []

sidecar:
  replicas: 1
  sandbox:
    # Needed.
    image: ""
    command: [sleep, infinity]
    # Any user but root and the proxy's, 65532.
    user: 1000
    env: []
    volumeMounts: []
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 2Gi}
