# What the controller and its pickers run. Required: none is published, so build one from deploy/Dockerfile.
image: ""
# Names of Secrets in the release's namespace, for the controller's own pod.
imagePullSecrets: []

# The namespaces to watch, which must exist. Empty is the whole cluster.
namespaces: []
# Any of f5epp and networkfunctionreplicaset.
controllers: [f5epp]
# Controller pods, of which one leads.
replicas: 1
logLevel: info
# Write even where another controller seems to be in charge.
takeOver: false

# The Secrets named below are looked for in each picker's own namespace.
picker:
  # Empty is the controller's image.
  image: ""
  # The pickers' certificate: tls.crt, tls.key and, for a shim that verifies, ca.crt. Empty is self-signed.
  tlsSecret: ""
  # Adds the shim to each picker's pod, for plain-HTTP proxies.
  shim: false
  # Lets a podTemplate go below Pod Security's baseline, as with hostPath or hostNetwork.
  allowPrivilegedPods: false

# How that shim dials its picker.
endpointPicker:
  disableTLS: false
  # Set at most one of these two, each the inverse of the other. With neither, nothing is verified.
  skipVerify: null
  enableSecureVerify: null

# For F5EPPs that enable fluentBit and name no image or client certificate of their own.
fluentBit:
  image: ""
  tlsSecret: ""

# For the controller's own pod.
resources:
  requests:
    cpu: 50m
    memory: 256Mi
nodeSelector: {}
tolerations: []
