apiVersion: v2
name: kubectl-epp
description: The controller that runs an Endpoint Picker for each F5EPP
type: application
version: 0.1.0
appVersion: 0.1.0
# The log sidecar is a native one.
kubeVersion: ">=1.29.0-0"
