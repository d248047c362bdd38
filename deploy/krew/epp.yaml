# `bun run release` adds the version, and each archive's address and checksum.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: epp
spec:
  shortDescription: Run and diagnose InferencePool endpoint pickers
  description: |
    Creates and reconciles the Endpoint Picker of a Kubernetes InferencePool,
    explains where it sends each LLM request, and finds what is wrong with it
    even when every condition is True.
  caveats: |
    To see it work without a cluster, run `kubectl epp demo`.
    For tab completion, see `kubectl epp completion --help`.
